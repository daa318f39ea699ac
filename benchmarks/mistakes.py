"""Seconds to the one mistake of each kernel file, what it shrinks to, and what a usual test finds.

The usual test has a few fixed shapes, normal data and `assert_allclose`. For each dtype its tolerance is the least
power of ten, from 1e-5 up, at which the right kernel passes.
"""

import argparse
import math
import time
from pathlib import Path

from benchmarks import kernel_files, sessions, table
from opsuite.database.finding import Finding
from opsuite.sources.search import Search
from opsuite.triage.bug_report import condition_of

_SECONDS = 40


def _first_finding(path: Path, args: argparse.Namespace) -> tuple[Finding | None, float | None, float]:
    """With the seconds, start-up included, until a case failed and until it was shrunk and explained."""
    started = time.monotonic()
    search = Search(seed=0, seconds=args.time or _SECONDS)
    failed: list[float] = []

    def note(_, outcome) -> None:
        if outcome.failed:
            failed.append(time.monotonic() - started)
            search.seconds = 0  # No further case starts, and the failure is still examined.

    with sessions.engine_on(sessions.with_target(args.settings, path), args.shrink_time) as engine:
        engine.on_verdict = note
        summary = sessions.completed(engine, search)
    total = time.monotonic() - started
    if not summary.findings:
        return None, None, total
    return summary.findings[0].finding, failed[0], total


def run(args: argparse.Namespace) -> dict:
    rows = []
    results = {}
    for name, path in kernel_files.files(args.only).items():
        with sessions.fresh_processes(1) as processes:
            smallest = processes.submit(kernel_files.threshold, path).result()
            right = processes.submit(kernel_files.usual_errors, path).result()
        with kernel_files.planted():
            with sessions.fresh_processes(1) as processes:
                wrong = processes.submit(kernel_files.usual_errors, path).result()
            finding, seconds, total = _first_finding(path, args)
        tolerances = {dtype: 10.0 ** math.ceil(math.log10(max(error, 1e-5))) for dtype, error in right.items()}
        usual = any(wrong[dtype] > tolerance for dtype, tolerance in tolerances.items())
        found = finding and finding.case.geometry
        exact = bool(found) and all(found.sizes_[size] <= least for size, least in smallest.sizes_.items())
        rows.append([name, seconds, total, "yes" if exact else "no", "finds it" if usual else "misses it"])
        results[name] = {"seconds": seconds, "total": total, "at threshold": exact, "usual": usual}
        said = f"{finding.case.name}; fails when {condition_of(finding)}" if finding else "not found"
        threshold = "" if exact else f"; the threshold is {smallest.describe()}"
        print(f"{name}: {said}{threshold}", flush=True)
    table.show(["kernel", "first failure s", "explained s", "at the threshold", "a usual test"], rows)
    return results
