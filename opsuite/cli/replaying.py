"""`opsuite replay`."""

import argparse
import collections
import dataclasses
import time

from opsuite.cli.signals import on_interrupt
from opsuite.database import catalogue
from opsuite.database.files import write_json
from opsuite.database.finding import Finding
from opsuite.engine.counts import totals
from opsuite.engine.setup import database_from, expected_failures, pool_from
from opsuite.errors import CannotRun, InputError, printable
from opsuite.expected.xfail import ExpectedFailures
from opsuite.options import SharedOptions
from opsuite.report.terminal import Progress, remaining
from opsuite.triage.ledger import Ledger
from opsuite.triage.replay import BACK_AGAIN, NOT_CHECKED, STILL_FAILING, Replayed
from opsuite.triage.replay import replay as replay_one
from opsuite.workers.pool import Pool
from opsuite.workers.worker import Cancelled, Worker


def replay(args: argparse.Namespace, shared: SharedOptions) -> int:
    started, database = time.monotonic(), database_from(shared)
    stored = database.findings()
    findings = [catalogue.find(database, prefix, stored) for prefix in args.ids] if args.ids else stored
    damaged = {} if args.ids else dict(database.problems)
    shared = dataclasses.replace(shared, workers=shared.workers or (1 if len(findings) < 4 else None))
    with pool_from(shared) as pool, Progress() as progress:
        ledger = Ledger(database, pool.info.environment, progress.say)
        results = _replay_all(findings, pool, ledger, expected_failures(shared), progress)
    statuses = collections.Counter(result.status for result in results)
    total = ", ".join(f"{count} {status}" for status, count in statuses.items())
    print(printable(total or f"{database.folder} holds no finding"))
    outcomes = [result.outcome for result in results if result.outcome]
    interrupted = any(result.interrupted for result in results)
    write_json(
        shared.json,
        {
            **totals((outcome.verdict for outcome in outcomes), started, ledger.environment),
            "findings": [
                ledger.describe(r.as_it_is_now, known=r.known, first_seen_seconds=0.0, status=r.status)
                for r in results
                if r.status in (STILL_FAILING, BACK_AGAIN)
            ],
            "replayed": {result.finding.id: result.status for result in results},
            "unreadable": {str(path): problem for path, problem in damaged.items()},
            "interrupted": interrupted,
        },
    )
    if any(result.is_new for result in results):
        return 1
    if damaged:
        raise InputError(f"could not read {', '.join(map(str, damaged))}")
    if interrupted:
        raise CannotRun("interrupted before every finding had run")
    if any(outcome.verdict == "internal" for outcome in outcomes):
        raise CannotRun("it hit a bug of its own; please report the above")
    if len(results) == statuses[NOT_CHECKED]:
        raise CannotRun("no finding was checked")
    return 0


def _replay_all(
    findings: list[Finding], pool: Pool, ledger: Ledger, expected: ExpectedFailures, progress: Progress
) -> list[Replayed]:
    """Prints each result as it comes."""
    started, done = time.monotonic(), 0

    def one(worker: Worker, finding: Finding) -> Replayed:
        nonlocal done
        try:
            result = replay_one(worker, finding, ledger)
        except Cancelled:
            return Replayed(finding, NOT_CHECKED, "the replay was interrupted", interrupted=True)
        if result.case and result.outcome and expected.rule_for(result.case, result.outcome):
            result = dataclasses.replace(result, known=True)
        done += 1
        status, detail = result.status + " (known)" * result.known, result.detail and f"\n  {result.detail}"
        progress.print(f"{finding.id} {status}: {finding.case.name}{detail}")
        return result

    progress.status = lambda: f"{done} of {len(findings)} replayed{remaining(started, done, len(findings))}"
    with on_interrupt(pool.cancel):
        return pool.map(one, findings)
