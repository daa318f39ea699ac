"""Real bugs of serving kernels: each kernel just before its fix, and just after it.

`--checkouts` is a folder with clones named jax, tpu-inference, sglang-jax and tokamax. A bug counts as found only if
the fixed kernel passes the case on which the broken one failed.
"""

import argparse
import os
import re
import time
from pathlib import Path
from unittest import mock

from benchmarks import sessions, table
from opsuite.cases.case import Case
from opsuite.results.outcome import Outcome
from opsuite.sources.search import Search

FOLDER = Path(__file__).parent / "upstream"
# The fix, the kernel file and the bug.
BUGS = (
    ("11cf85deb0", "ragged_paged_attention", "NaN past a length"),
    ("eff612a3b6", "ragged_paged_attention", "reads past the page table"),
    ("0e690c1a88", "paged_attention", "copies share a semaphore"),
    ("4de346485d", "paged_attention", "an empty sequence is not written"),
    ("10dbfcf747", "paged_attention", "another sequence's length with two cores"),
    ("f15f9717c3", "splash_attention", "a local mask at the wrong offset"),
    ("55c9ed614c", "splash_attention", "an empty row of blocks"),
    ("7d27c319b2", "gpu_attention", "the causal loop ends early"),
    ("bd9a10e4eb", "gpu_attention", "more keys than queries"),
    ("b8b9f2bc33", "gpu_attention", "the backward pass with unequal blocks"),
    ("4931774548", "decode_attention", "results unpacked wrongly"),
    ("255e104df", "fp8_matmul", "NaN for a row of zeros"),
    ("879712df3", "quantised_gmm", "NaN for a block of zeros"),
    ("3c22dff0", "sglang_attention", "the temperature with grouped heads"),
    ("aac610a", "tokamax_splash", "sinks not scaled to base 2"),
)
# Later bugs would be met first in these, so their fix is taken out of a later revision.
UNDONE_IN = {"4de346485d": "0e690c1a88", "10dbfcf747": "0e690c1a88"}
_SECONDS = 120


def _engine(args: argparse.Namespace, name: str):
    return sessions.engine_on(sessions.with_target(args.settings, FOLDER / f"{name}.py"), 0)


def _first_failure(args: argparse.Namespace, name: str) -> tuple[Case, Outcome, float] | None:
    started = time.monotonic()
    search = Search(seed=0, seconds=args.time or _SECONDS)
    failures = []

    def note(case: Case, outcome: Outcome) -> None:
        if outcome.failed:
            failures.append((case, outcome, time.monotonic() - started))
            search.seconds = 0

    with _engine(args, name) as engine:
        engine.on_verdict = note
        sessions.completed(engine, search)
    return failures[0] if failures else None


def run(args: argparse.Namespace) -> dict:
    if not args.checkouts:
        print("It needs --checkouts.")
        return {}
    rows = []
    for fix, name, about in (bug for bug in BUGS if re.search(args.only, " ".join(bug))):
        later = UNDONE_IN.get(fix)
        broken = {"OPSUITE_REVISION": later, "OPSUITE_UNDONE": fix} if later else {"OPSUITE_REVISION": f"{fix}^"}
        with mock.patch.dict(os.environ, broken, OPSUITE_CHECKOUTS=os.path.abspath(args.checkouts)):
            if not (failure := _first_failure(args, name)):
                print(f"{fix}: not found", flush=True)
                rows.append([fix, about, "no", None])
                continue
            case, outcome, seconds = failure
            os.environ.update(OPSUITE_REVISION=later or fix, OPSUITE_UNDONE="")
            with _engine(args, name) as engine:
                after = engine.pool.run(case)
        print(f"{fix}: {case.name}: {outcome.summary}; after the fix: {after.verdict} {after.summary}", flush=True)
        rows.append([fix, about, "yes" if after.passed else "it fails after the fix too", seconds])
    table.show(["fix", "bug", "found", "seconds"], rows)
    return {fix: {"found": found == "yes", "seconds": seconds} for fix, _, found, seconds in rows}
