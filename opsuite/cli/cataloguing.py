"""`opsuite catalogue`."""

import argparse
import collections
import time

from opsuite.cli.signals import on_interrupt
from opsuite.database.catalogue import named, shipped
from opsuite.database.files import write_json
from opsuite.database.finding import Finding
from opsuite.engine.counts import totals
from opsuite.engine.setup import pool_from
from opsuite.errors import CannotRun, printable
from opsuite.options import SharedOptions
from opsuite.report.terminal import Progress, remaining
from opsuite.triage.presence import Presence, presence
from opsuite.workers.worker import Cancelled, Worker


def run_catalogue(args: argparse.Namespace, shared: SharedOptions) -> int:
    started, entries = time.monotonic(), list(map(named, args.names)) or shipped()
    width, results = max(len(entry.id) for entry in entries), list[Presence]()
    with pool_from(shared) as pool, Progress() as progress, on_interrupt(pool.cancel):
        environment = pool.info.environment

        def one(worker: Worker, entry: Finding) -> None:
            try:
                results.append(result := presence(worker, entry))
            except Cancelled:
                return
            progress.print(f"{result.status:<15} {entry.id:<{width}} {result.detail}"[:200])

        progress.status = lambda: (
            f"{len(results)} of {len(entries)} run{remaining(started, len(results), len(entries))}"
        )
        pool.map(one, entries)
    counts = collections.Counter(result.status for result in results)
    total = ", ".join(f"{status} {counts[status]}" for status in ("has", "lacks", "fails otherwise", "cannot run"))
    target = f", target {environment.target}" if environment.target else ""
    print(printable(f"{environment.describe()}{target}: {total}"))
    write_json(
        shared.json,
        {
            **totals((result.outcome.verdict for result in results), started, environment),
            "entries": dict(sorted((result.entry.id, result.status) for result in results)),
            "interrupted": len(results) < len(entries),
        },
    )
    if len(results) < len(entries):
        raise CannotRun("interrupted before every entry had run")
    if counts["cannot run"] == len(results):
        raise CannotRun("no entry could be run")
    return 0
