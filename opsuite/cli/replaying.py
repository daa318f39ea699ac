"""`opsuite replay`."""

import argparse
import collections
import sys
import time

from opsuite.database.files import write_json
from opsuite.errors import CannotRun, InputError
from opsuite.report.terminal import printable
from opsuite.session.replay import BACK_AGAIN, NOT_CHECKED, STILL_FAILING
from opsuite.session.replay import replay as replay_one
from opsuite.session.setup import database_from, pool_from
from opsuite.triage.ledger import Ledger


def replay(args: argparse.Namespace) -> int:
    started, database = time.monotonic(), database_from(args)
    findings = [database.find(prefix) for prefix in args.ids] if args.ids else database.findings()
    damaged = {} if args.ids else dict(database.problems)
    args.workers = args.workers or (1 if len(findings) < 4 else None)
    with pool_from(args) as pool:
        ledger = Ledger(database, pool.info["environment"], lambda line: print(printable(line), file=sys.stderr))
        results = pool.map(lambda worker, finding: replay_one(worker, finding, ledger), findings)
    for result in results:
        status = result.status + (" (known)" if result.known else "")
        print(
            printable(
                f"{result.finding.id} {status}: {result.finding.case.name}"
                + (f"\n  {result.detail}" if result.detail else "")
            )
        )
    statuses = collections.Counter(result.status for result in results)
    print(", ".join(f"{count} {status}" for status, count in statuses.items()) or f"{database.folder} holds no finding")
    outcomes = [result.outcome for result in results if result.outcome]
    write_json(
        args.json,
        {
            "cases": len(outcomes),
            "seconds": round(time.monotonic() - started, 2),
            "verdicts": dict(collections.Counter(outcome.verdict for outcome in outcomes)),
            "findings": [
                ledger.describe(r.finding, known=r.known, first_seen_seconds=0.0, status=r.status)
                for r in results
                if r.status in (STILL_FAILING, BACK_AGAIN)
            ],
            "replayed": {result.finding.id: result.status for result in results},
            "unreadable": {str(path): problem for path, problem in damaged.items()},
            "environment": ledger.environment,
        },
    )
    if any(result.is_new for result in results):
        return 1
    if damaged:
        raise InputError(f"could not read {', '.join(map(str, damaged))}")
    if len(results) == statuses[NOT_CHECKED]:
        raise CannotRun("no finding was checked")
    return 0
