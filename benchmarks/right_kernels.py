"""The verdicts of each kernel file without its mistake. A failure is a false alarm, or a mistake nobody meant."""

import argparse

from benchmarks import kernel_files, sessions
from opsuite.report import terminal
from opsuite.sources.search import Search

_CASES = 2000


def run(args: argparse.Namespace) -> dict:
    results = {}
    for name, path in kernel_files.files(args.only).items():
        with sessions.engine_on(sessions.with_target(args.settings, path), args.shrink_time) as engine:
            summary = sessions.completed(engine, Search(seed=1, cases=args.cases or _CASES))
        used = f"{summary.bound_used or 0:.1%} of the bound used at most"
        print(f"{name}: {terminal.verdicts(summary.verdicts)}, {summary.weak} weak; {used}", flush=True)
        for seen in summary.findings:
            print(f"  {seen.finding.case.name}: {seen.finding.outcome.summary}", flush=True)
        results[name] = summary.to_json()
    return results
