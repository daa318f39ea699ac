"""The way from a failure to a finding.

1. In the lane that met it, it is matched against the faults on record. Most failures end here, and are counted.
2. Otherwise it waits, and the first of its kind is stored as it is, so that a killed session loses nothing.
3. Between rounds it is confirmed in a fresh process. One that does not come back is kept as flaky.
4. It is shrunk, and its condition is worked out. That may show it to be a fault on record after all.
5. A new finding gets its blame and its report, and the failures that wait are matched again.
"""

import collections
import dataclasses
import functools
import threading
import time
from collections.abc import Callable

from opsuite.cases.case import Case
from opsuite.database.finding import Finding, Flaky, joined
from opsuite.results.outcome import Outcome
from opsuite.results.symptoms import without_paths
from opsuite.triage.examination import Examination, target_source
from opsuite.triage.identity import Failure, Identity, meets_a_rule, resembles
from opsuite.triage.ledger import Ledger
from opsuite.triage.trials import Trials
from opsuite.workers.pool import Pool
from opsuite.workers.worker import Worker

_CONFIRMATIONS = 3
# Shrinking that only leads back to findings on record may take this many budgets in one round.
_WASTE = 4
# A case that timed out, and alone still needs this share of that time, was merely slow on a busy machine.
_SLOW = 0.2


@dataclasses.dataclass(eq=False)
class _Waiting:
    failure: Failure
    seconds: float
    """Into the search."""
    around: Flaky
    confirmed: bool = False
    examined: bool = False
    counted: set[str] = dataclasses.field(default_factory=set)
    """The ids of the findings that it was counted under."""


class Triage:
    def __init__(
        self, pool: Pool, ledger: Ledger, shrink_seconds: float, announce: Callable[[Finding], None] = lambda _: None
    ):
        self.pool, self.ledger, self._seconds, self._announce = pool, ledger, shrink_seconds, announce
        self.identity = Identity(ledger, pool.domain)
        self.pending: list[_Waiting] = []
        self.merely_slow: dict[Case, Outcome] = {}
        """The cases that timed out and then passed alone."""
        self._doubtful: dict[Case, set[str]] = {}
        """For each failing case that may be new: the ids of the findings that it is counted under."""
        self._held: list[Finding] = []
        """The unexamined findings that this session stored."""
        self._lock = threading.Lock()
        on_record = ledger.on_record(pool.settings.target_label)
        self._known_hangs = [f for f in on_record if f.outcome.verdict == "hang" and ledger.is_known(f)]

    def note(self, worker: Worker, failure: Failure, seconds: float = 0.0, around: Flaky | None = None) -> list[str]:
        """From any lane, with its worker. Returns the ids of the findings on record that the failure shows."""
        around = Flaky(*(tuple(map(portable, cases)) for cases in vars(around or Flaky()).values()))
        waiting = _Waiting(dataclasses.replace(failure, case=portable(failure.case)), seconds, around)
        self._doubtful[failure.case] = waiting.counted
        if self._is_left(worker, waiting):
            with self._lock:
                self.pending.append(waiting)
                self._unexamined(waiting.failure)
        elif self._are_known(waiting.counted):
            self._doubtful.pop(failure.case, None)
        return sorted(waiting.counted)

    def unexplained(self) -> set[Case]:
        """Once nothing is pending: the failing cases that known faults do not account for."""
        return {case for case, ids in self._doubtful.items() if not self._are_known(ids)} - {*self.merely_slow}

    def _are_known(self, ids: set[str]) -> bool:
        findings = [self.ledger.tallies[id].finding for id in ids]
        return bool(findings) and all(map(self.ledger.is_known, findings))

    def may_hang(self, case: Case) -> bool:
        """Whether it meets the rule of a known hang, so that waiting long for it is not worth while."""
        return any(meets_a_rule(finding, case) for finding in self._known_hangs)

    def settle(self) -> None:
        """Examines the pending failures. No search may be running."""
        wasted = 0.0
        while self.pending and wasted <= _WASTE * self._seconds:
            self.ledger.refresh()
            left = self.pool.map(self._is_left, self.pending)
            self.pending = [waiting for waiting, is_left in zip(self.pending, left) if is_left]
            if not (waiting := self._next()):
                break
            start = time.monotonic()
            if not waiting.confirmed:
                self._confirm(waiting)
            elif not self._examine(waiting):
                wasted += time.monotonic() - start
        self.set_aside()
        findings = [tally.finding for tally in self.ledger.tallies.values()]
        examination = Examination(self.pool, self.ledger, self.identity, 0)
        self.pool.map(examination.reported, [f for f in findings if not f.reproducer and not f.catalogue])

    def set_aside(self) -> None:
        """Files what is still pending without running anything, as after Ctrl-C. A replay will run those cases."""
        for waiting in sorted(self.pending, key=lambda waiting: not waiting.confirmed):
            case = waiting.failure.case
            if not waiting.examined:
                holder = self.ledger.store(self._unexamined(waiting.failure).with_other(case))
                self.ledger.count(holder, case, waiting.seconds)
                waiting.counted.add(holder.id)
        for finding in (finding for finding in self._held if finding.id not in self.ledger.tallies):
            self.ledger.drop(finding)
        self.pending, self._held = [], []
        self.ledger.record_sightings()

    def _is_left(self, worker: Worker, waiting: _Waiting) -> bool:
        """Counts the faults on record that it shows, and keeps what is left of it."""
        match = self.identity.match(worker, waiting.failure)
        for fault in match.faults:
            self._count(fault, waiting)
        if match.rest and match.rest != waiting.failure:
            waiting.failure, waiting.confirmed = match.rest, False
        return bool(match.rest)

    def _count(self, finding: Finding, waiting: _Waiting) -> None:
        finding = self.ledger.adopted(finding)
        if finding.id not in self.ledger.tallies:
            self._announce(finding)
        if finding.id not in waiting.counted:
            waiting.counted.add(finding.id)
            self.ledger.count(finding, waiting.failure.case, waiting.seconds)

    def _next(self) -> _Waiting | None:
        """The rarest symptom first, so that a common fault cannot use up the time; and its smallest case."""
        counts = collections.Counter(waiting.failure.kind for waiting in self.pending)
        # With no time to shrink, one confirmed failure speaks for all of its kind.
        done = set() if self._seconds else {waiting.failure.kind for waiting in self.pending if waiting.confirmed}

        def order(waiting: _Waiting) -> tuple[int, ...]:
            program = waiting.failure.case.plan.reference
            return not waiting.confirmed, counts[waiting.failure.kind], len(program.nodes), program.work

        return min((waiting for waiting in self.pending if waiting.failure.kind not in done), key=order, default=None)

    def _confirm(self, waiting: _Waiting) -> None:
        failure, tried = waiting.failure, []
        for _ in range(_CONFIRMATIONS):
            tried.append(outcome := Trials(self.pool, 0, not failure.target).alone(failure.case))
            if outcome.failed:
                if (first := failure.outcome.mismatch) and outcome.mismatch and first.digest != outcome.mismatch.digest:
                    outcome = dataclasses.replace(outcome, mismatch=dataclasses.replace(outcome.mismatch, varies=True))
                again = dataclasses.replace(failure, outcome=outcome)
                plain = (
                    not again.target
                    or self.pool.submit(functools.partial(self.identity.is_jax_own, failure=again)).result()
                )
                waiting.failure = dataclasses.replace(again, target=None if plain else again.target)
                waiting.confirmed = True
                return
        self.pending.remove(waiting)
        timeout = failure.outcome.trace.timeout
        if timeout and all(again.passed and again.seconds > _SLOW * timeout for again in tried):
            self.ledger.warn(f"Slow, and no hang: alone it passes in {outcome.seconds:.3g} s: {failure.case.name}")
            self.merely_slow[failure.case] = outcome
            return
        # Nothing tells apart the flaky failures of one kind, so they share a finding.
        flaky = self._on_record(failure, lambda finding: bool(finding.flaky))
        flaky = flaky or dataclasses.replace(self._first_seen(failure), flaky=waiting.around)
        self._count(self.ledger.store(flaky.with_other(failure.case)), waiting)

    def _examine(self, waiting: _Waiting) -> bool:
        """Returns whether it led to a new finding."""
        failure, holder = waiting.failure, self._unexamined(waiting.failure)
        examination = Examination(self.pool, self.ledger, self.identity, self._seconds)
        finding = examination.shrunk(dataclasses.replace(holder, case=failure.case, outcome=failure.outcome))
        self.ledger.refresh()
        duplicate = self.pool.submit(lambda worker: self.identity.duplicate_of(worker, finding)).result()
        if duplicate:
            kept = self.ledger.adopted(duplicate)
            kept = self.ledger.store(dataclasses.replace(kept, rules=joined(kept.rules, finding.rules)))
        else:
            # The unexamined finding of an earlier session keeps its id, if it is this fault.
            if holder not in self.ledger.on_record(holder.target) or not (
                holder.case == failure.case or resembles(finding, holder.case, holder.outcome)
            ):
                finding = dataclasses.replace(finding, id=self._first_seen(failure).id, others=())
            others = tuple(case for case in finding.others if not meets_a_rule(finding, case))
            kept = self.ledger.store(examination.blamed(dataclasses.replace(finding, others=others)))
            self.identity.note_present(kept)
        # Shrinking may have left behind a second fault, or gone over to one.
        match = self.pool.submit(lambda worker: self.identity.match(worker, failure)).result()
        self._count(kept, waiting)
        if match.rest and not waiting.examined and not (duplicate and match.rest == failure):
            waiting.failure = match.rest
            waiting.confirmed = waiting.examined = match.rest == failure
        else:
            self.pending.remove(waiting)
        return not duplicate

    def _on_record(self, failure: Failure, wanted: Callable[[Finding], bool]) -> Finding | None:
        findings = (f for f in self.ledger.on_record(failure.target) if f.backend == self.ledger.environment.backend)
        return next(
            (finding for finding in findings if wanted(finding) and Failure.of(finding).kind == failure.kind), None
        )

    def _unexamined(self, failure: Failure) -> Finding:
        """The unexamined finding of the failure's kind, from this session or an earlier one. It is on disk."""
        if not (finding := self._on_record(failure, lambda finding: not finding.examined and not finding.flaky)):
            self._held.append(finding := self.ledger.store(self._first_seen(failure)))
        return finding

    def _first_seen(self, failure: Failure) -> Finding:
        finding = Finding.first_seen(failure.case, failure.outcome, self.ledger.environment.backend, failure.target)
        source = target_source(self.pool.settings, self.ledger.database) if failure.target else None
        return dataclasses.replace(finding, id=self.ledger.unused_id(finding.id), target_source=source)


def portable(case: Case) -> Case:
    return dataclasses.replace(case, label=without_paths(case.label)) if "/" in case.label else case
