"""Checks the cases of tests against one database. Any thread may call it, and failures are examined one at a time."""

import contextlib
import dataclasses
import sys
import threading
import unittest
from collections.abc import Callable, Iterator

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.database.finding import Finding
from opsuite.engine.engine import Engine
from opsuite.engine.filters import domain_from
from opsuite.engine.setup import database_from, expected_failures
from opsuite.engine.summary import Summary
from opsuite.errors import CannotRun, InputError, printable
from opsuite.formats.base import USERS_CASES
from opsuite.options import SharedOptions
from opsuite.protocol.requests import Check
from opsuite.results.outcome import Outcome
from opsuite.sources.stored import Findings
from opsuite.testing import failures
from opsuite.triage.failure import Failure
from opsuite.triage.identity import Identity
from opsuite.triage.ledger import Ledger
from opsuite.triage.replay import Replayed
from opsuite.workers.pool import WorkerPool


@dataclasses.dataclass(frozen=True)
class Answer:
    outcome: Outcome
    error: Exception | None = None
    """What the test should raise."""
    findings: tuple[Finding, ...] = ()
    """The new ones behind that."""


class Checker:
    def __init__(self, shared: SharedOptions, pool: WorkerPool):
        self.shared = shared
        self.pool = pool
        self.filters = domain_from(shared)
        self.again: Callable[[Finding], str] = failures.call_of_check
        self.stopped_by: CannotRun | InputError | None = None
        with self._guarded():
            self.engine = engine_for(shared, pool)
        self._replays = Findings(are_named=True)
        self._counted: set[str] = set()
        self._named: set[str] = set()
        self._examining = threading.Lock()

    def run(self, case: Case, domain: Domain | None = None) -> Outcome:
        """The bare outcome, which is neither counted nor examined."""
        if domain and (reason := domain.excludes(case)):
            return Outcome("unsupported", f"the domain does not hold {reason}")
        if self.filters != Domain() and (reason := self.filters.excludes(case)):
            return Outcome("skipped", f"the filters leave out {reason}")
        with self._guarded():
            return self.engine.verdict(Check(case, target=self.pool.settings.target))

    def check(self, case: Case, domain: Domain | None) -> Answer:
        outcome = self.run(case, domain)
        if case.id not in self._counted:
            self._counted.add(case.id)
            self.engine.count(case, outcome)
        if outcome.passed:
            return Answer(outcome)
        if outcome.verdict == "internal":
            return Answer(outcome, failures.internal_error(case, outcome))
        if not outcome.failed:
            return Answer(outcome, unittest.SkipTest(printable(f"{outcome.verdict}: {outcome.summary}")))
        if self.engine.xfail and (rule := self.engine.xfail.rule_for(case, outcome)):
            if rule.reason not in self._named:
                self._named.add(rule.reason)
                say(f"expected failure: {rule.reason}")
            return Answer(outcome)
        is_users = case in USERS_CASES or self.pool.info.traits.is_users_code
        new = self._new_in(Failure(case, outcome, self.pool.settings.target, is_users, domain or Domain()))
        return Answer(outcome, self.fault(case, new), new) if new else Answer(outcome)

    def fault(self, case: Case, findings: tuple[Finding, ...]) -> failures.Fault:
        return failures.fault(case, findings, self.engine.ledger, self.shared, self.pool.settings.target, self.again)

    def replay(self, finding: Finding) -> Replayed:
        with self._guarded():
            return self._replays.replayed(self.engine, finding)

    def summary(self) -> Summary:
        """A finding that a test could not replay is a skipped test, and does not count against the others."""
        summary = self._replays.completed(self.engine, self.engine.summary())
        return dataclasses.replace(summary, replayed=None, missed=())

    def _new_in(self, failure: Failure) -> tuple[Finding, ...]:
        triage = self.engine.triage
        with self._examining, self._guarded():
            # Between two tests, the database and the target may both have changed.
            self.engine.ledger.refresh()
            triage.identity = Identity(self.pool, self.engine.ledger)
            try:
                ticket = triage.note(failure, self.engine.seconds)
                triage.settle()
            finally:
                triage.set_aside()
            return tuple(triage.new_in(ticket))

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        """A worker that could not start is not tried again for every case."""
        if self.stopped_by:
            raise type(self.stopped_by)(str(self.stopped_by))
        try:
            yield
        except (CannotRun, InputError) as error:
            self.stopped_by = error
            raise type(error)(str(error)) from None
        except BaseException as error:
            # After Ctrl-C or a runner's timeout, the answer in flight must not be taken for the next case's.
            if len(self.pool) == 1 or not isinstance(error, Exception):
                self.pool.cancel()
                self.pool.rest()
            raise


def engine_for(shared: SharedOptions, pool: WorkerPool) -> Engine:
    """A test that meets only known faults names them, and leaves the database as it is."""
    ledger = Ledger(database_from(shared), pool.info.environment, say)
    engine = Engine(pool, ledger, shared.shrink_time, expected_failures(shared), stores_known=False)

    def announce(finding: Finding) -> None:
        if finding.known and engine.triage.is_excused(finding):
            say(f"known fault {finding.id}: {finding.known.note}")

    engine.triage.announce = announce
    return engine


def say(line: str) -> None:
    print(f"opsuite: {printable(line)}", file=sys.stderr)
