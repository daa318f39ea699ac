"""For each catalogued wrong result that shows here, the stage that evaluating each pass's output names."""

import argparse
import collections
import re
import time

from benchmarks import table
from opsuite.database.catalogue import catalogue
from opsuite.database.finding import Finding
from opsuite.protocol.requests import Locate
from opsuite.triage.ledger import applies_to
from opsuite.workers.pool import WorkerPool

_SECONDS = 70


def _pinpointed(pool: WorkerPool, entry: Finding) -> dict | None:
    if not pool.run(entry.case).mismatch:
        return None
    start = time.monotonic()
    found = pool.ask(Locate(entry.case, limit=_SECONDS))
    return {
        "fault": entry.id,
        "stage": found.stage,
        "pass or kernels": ", ".join(found.kernels[:3]) if found.stage == "code generation" else found.name,
        "passes unread": len(found.unread),
        "s": time.monotonic() - start,
    }


def run(args: argparse.Namespace) -> dict:
    with WorkerPool(args.settings) as pool:
        environment = pool.info.environment
        entries = [e for e in catalogue() if e.outcome.mismatch and re.search(args.only, e.id)]
        entries = [entry for entry in entries if applies_to(entry, environment.backend)]
        rows = list(filter(None, pool.map(lambda entry: _pinpointed(pool, entry), entries)))
    if rows:
        table.show(list(rows[0]), [list(row.values()) for row in rows])
    stages = collections.Counter(row["stage"] for row in rows)
    named = [row for row in rows if row["stage"] != "unknown" and not row["passes unread"]]
    print(f"\njax {environment.jax}: {len(named)} of {len(rows)} named, with no other suspect: {dict(stages)}")
    return {"named": len(named), "stages": stages, "faults": rows}
