"""With five planted faults accepted: whether later sessions call them new, and whether they report a sixth.

They are accepted from one session for each of their three operators. Each later session has its own seed, its own sixth
fault and its own copy of the database. A new finding is of the sixth fault if its case passes without that.
"""

import argparse
import os
import re
import shutil
import tempfile
from pathlib import Path

from benchmarks import sessions, table
from opsuite.cases.domain import Domain
from opsuite.database.finding import Finding, Known
from opsuite.database.store import Database
from opsuite.protocol.settings import Settings
from opsuite.sources.search import Search
from opsuite.workers.pool import WorkerPool

_SIXTH = [
    "conv_batch_group_order",
    "dot_k_tail",
    "expand_splat_tail",
    "conv_pointwise_padding",
    "dot_batch_stride",
    "conv_swapped_strides",
    "expand_unsorted_dimensions",
    "conv_input_gradient",
    "dot_split_k",
    "conv_short_halo",
]


def _new_findings(settings: Settings, db: str, seed: int, domain: Domain, args: argparse.Namespace) -> list[Finding]:
    """Of the target. XLA's own faults show too."""
    with sessions.engine_on(settings, args.shrink_time, db) as engine:
        summary = sessions.completed(engine, Search(seed=seed, wanted=domain, seconds=args.time or 30))
    return [seen.finding for seen in summary.new if seen.finding.target]


def run(args: argparse.Namespace) -> dict:
    settings = sessions.with_target(args.settings, Path(__file__).with_name("five_faults.py"))
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        accepted = [
            finding
            for op in ("conv", "dot", "expand")
            for finding in _new_findings(settings, f"{folder}/0", 0, Domain(ops=[op]), args)
        ]
        for finding in accepted:
            Database(f"{folder}/0").update(finding, known=Known("planted"))
            print(f"accepted where {'; or '.join(map(str, finding.rules))}", flush=True)
        for seed, sixth in enumerate(_SIXTH, 1):
            if not re.search(args.only, sixth):
                continue
            os.environ["SIXTH_FAULT"] = sixth
            new = _new_findings(settings, shutil.copytree(f"{folder}/0", f"{folder}/{seed}"), seed, Domain(), args)
            del os.environ["SIXTH_FAULT"]
            with WorkerPool(settings) as pool:
                outcomes = pool.map(pool.run, [finding.case for finding in new])
            again = [finding for finding, outcome in zip(new, outcomes) if outcome.failed]
            for finding in again:
                print(f"new again with seed {seed}: {finding.case.name}: {finding.outcome.summary}", flush=True)
            rows.append([sixth, len(new) - len(again), len(again)])
    table.show(["sixth fault", "its findings", "of the five, called new"], rows)
    return {"accepted": len(accepted), "sessions": rows}
