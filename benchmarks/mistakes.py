"""Seconds to the one mistake of each kernel file, what it shrinks to, and what a usual test finds.

The usual test has a few fixed shapes, normal data and `assert_allclose`. For each dtype its tolerance is the least
power of ten, from 1e-5 up, at which the right kernel passes.
"""

import argparse
import dataclasses
import math
import time
from pathlib import Path

from benchmarks import kernel_files, table
from benchmarks.sessions import default_stream, fresh_processes, session_on
from opsuite.database.finding import Finding
from opsuite.search.steering import Steering
from opsuite.triage.bug_report import condition_of
from opsuite.workers.pool import Pool

_SECONDS = 40


def _first_finding(path: Path, args: argparse.Namespace) -> tuple[Finding | None, float | None, float]:
    """With the seconds, start-up included, until a case failed and until it was shrunk and explained."""
    started, steering, failed = time.monotonic(), Steering(), list[float]()

    def note(_, outcome) -> None:
        if outcome.failed:
            failed.append(time.monotonic() - started)

    with (
        Pool(dataclasses.replace(args.settings, target=str(path))) as pool,
        session_on(pool, args.shrink_time, started=started, steering=steering, on_verdict=note) as session,
    ):
        cases = default_stream(pool.domain, 0, steering)
        session.run(iter(lambda: None if failed else next(cases, None), None), args.time or _SECONDS)
    tallies = sorted(session.ledger.tallies.values(), key=lambda tally: tally.first_seen)
    return tallies[0].finding if tallies else None, failed[0] if failed else None, time.monotonic() - started


def run(args: argparse.Namespace) -> dict:
    rows, results = [], {}
    for name, path in kernel_files.files(args.only).items():
        with fresh_processes(1) as processes:
            smallest = processes.submit(kernel_files.threshold, path).result()
            right = processes.submit(kernel_files.usual_errors, path).result()
        with kernel_files.planted():
            with fresh_processes(1) as processes:
                wrong = processes.submit(kernel_files.usual_errors, path).result()
            finding, seconds, total = _first_finding(path, args)
        tolerances = {dtype: 10.0 ** math.ceil(math.log10(max(error, 1e-5))) for dtype, error in right.items()}
        usual = any(wrong[dtype] > tolerance for dtype, tolerance in tolerances.items())
        found = finding and finding.case.geometry
        exact = bool(found) and all(found.sizes_[size] <= least for size, least in smallest.sizes_.items())
        rows.append([name, seconds, total, "yes" if exact else "no", "finds it" if usual else "misses it"])
        results[name] = {"seconds": seconds, "total": total, "at threshold": exact, "usual": usual}
        said = f"{finding.case.name}; fails when {condition_of(finding)}" if finding else "not found"
        print(f"{name}: {said}" + f"; the threshold is {smallest.describe()}" * (not exact), flush=True)
    table.show(["kernel", "first failure s", "explained s", "at the threshold", "a usual test"], rows)
    return results
