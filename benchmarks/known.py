"""The share of a default search's time that goes on catalogued faults.

It counts the whole of each failing case that ends as a known one: its run, its matching, and after a crash or a hang
the start of the next process. It leaves out the examination of a failure that only then turns out to be known.
"""

import argparse
import time

from benchmarks import sessions, table
from opsuite.engine.engine import Engine
from opsuite.protocol.requests import Check, RoundTrip
from opsuite.results.outcome import Outcome
from opsuite.sources.search import Search
from opsuite.triage.triage import Ticket


class _Timed(Engine):
    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.spent: dict[Ticket, float] = {}

    def check(self, request: Check, is_users: bool = False) -> tuple[Outcome, Ticket | None]:
        start = time.monotonic()
        outcome, ticket = super().check(request, is_users)
        if ticket:
            self.pool.ask(RoundTrip("float32"))  # It goes to the worker that was used last, and so restarts that.
            self.spent[ticket] = time.monotonic() - start
        return outcome, ticket


def run(args: argparse.Namespace) -> dict:
    started = time.monotonic()
    with sessions.engine_on(args.settings, args.shrink_time, args.db, _Timed) as engine:
        summary = sessions.completed(engine, Search(seed=7, seconds=args.time or 150))
    spent = [seconds for ticket, seconds in engine.spent.items() if not engine.triage.new_in(ticket)]
    results = {
        "cases": summary.cases,
        "known faults": len(summary.findings) - len(summary.new),
        "their cases": len(spent),
        "share of the search": sum(spent) / (len(engine.pool) * summary.seconds),
        "searching s": summary.seconds,
        "new findings": len(summary.new),
        "in all s": time.monotonic() - started,
    }
    table.show(list(results), [list(results.values())])
    return results
