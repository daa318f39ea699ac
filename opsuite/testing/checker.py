"""Checks the cases of tests against one database. Any thread may call it, and failures are examined one at a time."""

import collections
import dataclasses
import sys
import threading
import time
import unittest

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.database.finding import Finding, Flaky, Known
from opsuite.engine.counts import Counts
from opsuite.engine.filters import domain_from
from opsuite.engine.setup import database_from, expected_failures
from opsuite.errors import printable
from opsuite.expected.xfail import Rule
from opsuite.options import SharedOptions
from opsuite.program.records import Json
from opsuite.results.outcome import Outcome
from opsuite.testing import failures
from opsuite.testing.shared_pool import SharedPool
from opsuite.triage.identity import Failure, Identity
from opsuite.triage.ledger import Ledger, Tally
from opsuite.triage.replay import Replayed, replay
from opsuite.triage.triage import Triage

_HISTORY = 8


class Checker:
    def __init__(self, shared: SharedOptions, pool: SharedPool):
        self.shared, self.pool, self.filters = shared, pool, domain_from(shared)
        self.ledger = Ledger(database_from(shared), pool.use(lambda: pool.info).environment, say)
        self.counts, self.expected, self._named = Counts(), expected_failures(shared), set[str]()
        self.tallies: dict[str, Tally] = {}
        """The findings that cases showed, known or not."""
        self._counted: set[str] = set()
        self._history: collections.deque[Case] = collections.deque(maxlen=_HISTORY)
        self._started = time.monotonic()
        self._counting, self._examining = threading.Lock(), threading.Lock()

    def run(self, case: Case, domain: Domain | None = None) -> Outcome:
        """The bare outcome, which is neither counted nor examined."""
        if domain and (reason := domain.excludes(case)):
            return Outcome("unsupported", f"the domain does not hold {reason}")
        if self.filters != Domain() and (reason := self.filters.excludes(case)):
            return Outcome("skipped", f"the filters leave out {reason}")
        return self.pool.lend(lambda worker: worker.run(case))

    def check(self, case: Case, domain: Domain | None) -> tuple[Exception | None, list[Finding]]:
        """What the test should raise, if anything, and the new findings behind it."""
        outcome, before = self.run(case, domain), tuple(self._history.copy())
        self._history.append(case)
        self._count(case, outcome)
        if outcome.passed:
            return None, []
        if outcome.verdict == "internal":
            return failures.internal_error(case, outcome), []
        if rule := self.expected.rule_for(case, outcome):
            self._expect(rule)
            return None, []
        if not outcome.failed:
            return unittest.SkipTest(printable(f"{outcome.verdict}: {outcome.summary}")), []
        seconds, failure = time.monotonic() - self._started, Failure(case, outcome, self.pool.settings.target_label)
        with self._examining:
            findings = self.pool.use(lambda: self._examine(failure, seconds, Flaky(before), domain))
        for finding in findings:
            self._tally(finding, seconds)
        new = [finding for finding in findings if not self.ledger.is_known(finding)]
        return (self.fault(case, new) if new else None), new

    def fault(self, case: Case, findings: list[Finding]) -> failures.Fault:
        return failures.fault(case, findings, self.ledger, self.shared)

    def replay(self, finding: Finding) -> Replayed:
        result = self.pool.lend(lambda worker: replay(worker, finding, self.ledger))
        if result.outcome:
            self._count(finding.case, result.outcome)
        if result.case and result.outcome and self.expected.rule_for(result.case, result.outcome):
            result = dataclasses.replace(result, known=True)
        if result.outcome and result.outcome.failed:
            self._tally(finding, time.monotonic() - self._started, result.known)
        return result

    def findings(self) -> list[Json]:
        """For `--json`."""
        return [
            self.ledger.describe(t.finding, count=t.count, first_seen_seconds=round(t.first_seen, 2))
            for t in self.tallies.values()
        ]

    def _examine(self, failure: Failure, seconds: float, around: Flaky, domain: Domain | None) -> list[Finding]:
        """The findings that account for the failure. There is always one."""
        self.ledger.refresh()
        # A test that meets only known faults leaves the database as it is.
        identity = Identity(self.ledger, self.pool.domain)
        with self.pool.borrowed() as worker:
            match = identity.match(worker, failure)
        if not match.rest and all(map(self.ledger.is_known, match.faults)):
            return list(match.faults)
        self.pool.within = domain or Domain()
        triage = Triage(self.pool, self.ledger, self.shared.shrink_time)
        counts = {name: tally.count for name, tally in self.ledger.tallies.items()}
        try:
            with self.pool.borrowed() as worker:
                triage.note(worker, failure, seconds, around)
            triage.settle()
        finally:
            triage.set_aside()
            self.pool.within = Domain()
        shown = [tally.finding for name, tally in self.ledger.tallies.items() if tally.count != counts.get(name)]
        settings = self.pool.settings
        return shown or [
            Finding.first_seen(failure.case, failure.outcome, settings.backend_label, settings.target_label)
        ]

    def _count(self, case: Case, outcome: Outcome) -> None:
        with self._counting:
            if case.id not in self._counted:
                self._counted.add(case.id)
                self.counts.add(case, outcome)
                self.expected.add(case, outcome)

    def _expect(self, rule: Rule) -> None:
        if rule.reason not in self._named:
            self._named.add(rule.reason)
            say(f"expected failure: {rule.reason}")

    def _tally(self, finding: Finding, seconds: float, excused: bool = False) -> None:
        if excused and not self.ledger.is_known(finding):
            finding = dataclasses.replace(finding, known=Known("another known fault accounts for it"))
        with self._counting:
            if finding.id not in self.tallies and finding.known and self.ledger.is_known(finding):
                say(f"known fault {finding.id}: {finding.known.note}")
            tally = self.tallies.setdefault(finding.id, Tally(finding, seconds))
            tally.finding, tally.count = finding, tally.count + 1


def say(line: str) -> None:
    print(f"opsuite: {printable(line)}", file=sys.stderr)
