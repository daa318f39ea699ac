"""The share of a default session's time that goes on catalogued faults.

It counts the whole of each failing case that ends as a known one: its run, its matching, and the start of the next
worker. The clock stops while new failures are examined, so that time is given apart.
"""

import argparse
import contextlib
import time

from benchmarks import sessions, table
from opsuite.workers.pool import Pool


def run(args: argparse.Namespace) -> dict:
    started, spent, failed = time.monotonic(), list[float](), set()
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(Pool(args.settings))
        cases, steering = sessions.default_search(pool, sessions.default_drawing(pool, 7))
        options = {"started": started, "steering": steering}
        options["on_verdict"] = lambda case, outcome: outcome.failed and failed.add(case)
        session = stack.enter_context(sessions.session_on(pool, args.shrink_time, args.db, **options))
        run_one = session._run

        def timed(worker, case, alone):
            start = time.monotonic()
            run_one(worker, case, alone)
            if case in failed:
                if not worker.pid:
                    worker._start()
                if not any(waiting.failure.case == case for waiting in session.triage.pending):
                    spent.append(time.monotonic() - start)

        session._run = timed
        session.run(cases, args.time or 150)
    known = [session.ledger.is_known(tally.finding) for tally in session.ledger.tallies.values()]
    results = {
        "cases": session.counts.cases,
        "known faults": sum(known),
        "their cases": len(spent),
        "share of the search": sum(spent) / (len(pool) * session.seconds),
        "searching s": session.seconds,
        "new findings": len(known) - sum(known),
        "in all s": time.monotonic() - started,
    }
    table.show(list(results), [list(results.values())])
    return results
