"""The verdicts of each kernel file without its mistake. A failure is a false alarm, or a mistake nobody meant."""

import argparse
import dataclasses
import itertools

from benchmarks import kernel_files
from benchmarks.sessions import default_stream, session_on
from opsuite.report import terminal
from opsuite.workers.pool import Pool

_CASES = 2000


def run(args: argparse.Namespace) -> dict:
    results = {}
    for name, path in kernel_files.files(args.only).items():
        with Pool(dataclasses.replace(args.settings, target=str(path))) as pool:
            with session_on(pool, args.shrink_time) as session:
                session.run(itertools.islice(default_stream(pool.domain, 1), args.cases or _CASES))
            summary = session.summary(None)
        used = terminal.bounds(summary.bound_used or 0, 0, 0)[0]
        print(f"{name}: {terminal.verdicts(summary.verdicts)}, {summary.weak} weak; {used}", flush=True)
        for tally in session.ledger.tallies.values():
            print(f"  {tally.finding.case.name}: {tally.finding.outcome.summary}", flush=True)
        results[name] = summary.to_json()
    return results
