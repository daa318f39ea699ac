"""The way from a failure to a finding.

1. In the thread that met it, it is matched against the faults on record. Most failures end here, and are counted.
2. Otherwise it waits, and the first of its kind is stored as it is, so that a killed run loses nothing.
3. In its turn it is confirmed in a fresh process. One that does not come back is kept as flaky.
4. It is shrunk, and its condition is worked out. That may show it to be a fault on record after all.
5. A new finding gets its blame and its report, and the failures that wait are matched again.
"""

import collections
import dataclasses
import math
import threading
import time
from collections.abc import Callable

from opsuite.cases.case import Case
from opsuite.cases.limits import is_large
from opsuite.database.finding import Finding, Flaky
from opsuite.protocol.target import Target, label_of
from opsuite.triage.examination import Examination
from opsuite.triage.failure import Failure, Kind, kind_of
from opsuite.triage.identity import Identity, meets_a_rule, resembles, spoils_more
from opsuite.triage.ledger import Ledger
from opsuite.triage.reporting import target_source
from opsuite.triage.trials import afresh
from opsuite.workers.pool import WorkerPool

_CONFIRMATIONS = 3
# Shrinking that only leads back to findings on record may take this many budgets before the rest is filed unexamined.
_WASTE = 4
# An examination waits for the slowest case of each batch, and so keeps only about this many workers busy.
_WORKERS_AN_EXAMINER = 4
_POLL_SECONDS = 0.1


@dataclasses.dataclass(eq=False)
class Ticket:
    """One failure in triage, and what has come of it so far."""

    failure: Failure
    """What is left of it, once the faults on record are taken away."""
    seconds: float = 0.0
    """Into the run."""
    around: Flaky = Flaky()
    findings: set[str] = dataclasses.field(default_factory=set)
    """The ids of those that it is counted under."""
    matched: bool = False
    """Whether it has been held against every fault that is on record now."""
    confirmed: bool = False
    examined: bool = False


class Triage:
    """Any thread may hand in a failure. With many workers, failures of different kinds are examined side by side."""

    def __init__(self, pool: WorkerPool, ledger: Ledger, shrink_seconds: float, stores_known: bool = True):
        """Without `stores_known`, a failure that known faults account for leaves the database as it is."""
        self.pending: list[Ticket] = []
        self.announce: Callable[[Finding], None] = lambda _: None
        self.identity = Identity(pool, ledger)
        self.until = math.inf
        """When the run must end, on the monotonic clock."""
        self._pool = pool
        self._ledger = ledger
        self._seconds = shrink_seconds
        self._stores_known = stores_known
        self._in_users_code: set[str] = set()
        """The ids of the findings that were met there."""
        self._targets: dict[str, Target | None] = {}
        """For each finding that was counted, what shows it."""
        self._held: list[Finding] = []
        """The unexamined findings that this run stored."""
        self._confirmed: set[Kind] = set()
        self._taken: dict[Ticket, Kind] = {}
        """Those that an examiner is working on."""
        self._lock = threading.RLock()
        self._examining = threading.Lock()
        self._choosing = threading.Lock()
        self._concluding = threading.Lock()
        """Held from the search for a duplicate until a finding is stored, or two examiners would store one each."""

    def note(self, failure: Failure, seconds: float = 0.0) -> Ticket:
        around = Flaky(*self._pool.around(failure.case))
        ticket = Ticket(failure, seconds, around)
        try:
            if self._is_left(ticket):
                self._hold(ticket)
        except BaseException:
            self.keep(ticket.failure, seconds)
            raise
        return ticket

    def keep(self, failure: Failure, seconds: float) -> None:
        """Runs nothing, as after Ctrl-C. A failure that looks like an excused fault is not worth keeping."""
        on_record = [*self._ledger.on_record(label_of(failure.target)), *self._ledger.on_record(None)]
        excused = (finding for finding in on_record if self._excuses(finding, failure.is_users))
        if not any(resembles(finding, failure.case, failure.outcome) for finding in excused):
            self._hold(Ticket(failure, seconds))

    def keep_whole(self, failure: Failure, why: str, seconds: float, between: tuple[str, ...] = ()) -> None:
        """Of a program that no stored case stands for."""
        finding = self._first_seen(failure, unique=False)
        on_record = self._ledger.on_record(finding.target)
        alike = [x for x in on_record if x.id == finding.id or (x.case == failure.case and kind_of(x) == failure.kind)]
        if covering := [x for x in alike if not spoils_more(x, failure.case, failure.outcome)]:
            finding = dataclasses.replace(finding, id=covering[0].id)
        elif alike:
            finding = self._first_seen(failure)
        finding = dataclasses.replace(finding, whole=why, between=between)
        self._count(self._ledger.store(finding), Ticket(failure, seconds))

    def is_excused(self, finding: Finding) -> bool:
        """Whether it is known, wherever this run has met it."""
        return self._excuses(finding, finding.id in self._in_users_code)

    @property
    def has_new(self) -> bool:
        return not all(self.is_excused(tally.finding) for tally in list(self._ledger.tallies.values()))

    def new_in(self, ticket: Ticket) -> list[Finding]:
        """Once it is settled: its findings that nothing excuses."""
        findings = [self._ledger.tallies[id].finding for id in sorted(ticket.findings)]
        return [finding for finding in findings if not self._excuses(finding, ticket.failure.is_users)]

    def may_hang(self, case: Case, target: Target | None) -> bool:
        """Whether it meets the rule of a hang on record, so that waiting long for it is not worth while."""
        hangs = (finding for finding in self._ledger.on_record(label_of(target)) if finding.outcome.verdict == "hang")
        return any(meets_a_rule(finding, case) for finding in hangs if finding.rules)

    def settle(self) -> None:
        """Returns once every failure that was handed in before is counted under some finding."""
        with self._examining:
            wasted: list[float] = []
            self._pool.map(lambda _: self._work_off(wasted), range(max(1, len(self._pool) // _WORKERS_AN_EXAMINER)))
            self._drop_held()
            self._pool.map(self._report, [tally.finding for tally in list(self._ledger.tallies.values())])

    def set_aside(self) -> None:
        """Files what is still pending without running anything, as after Ctrl-C. A replay will run those cases."""
        with self._examining:
            for ticket in sorted(self.pending, key=lambda ticket: not ticket.confirmed):
                self._file(ticket)
            self._drop_held()
            self._ledger.record_sightings()

    def _work_off(self, wasted: list[float]) -> None:
        """One examiner. All of them add to `wasted` the seconds of each examination that found nothing new."""
        while (ticket := self._next()) or self._taken:
            if not ticket:
                time.sleep(_POLL_SECONDS)
                continue
            start = time.monotonic()
            # With no time to shrink, one confirmed failure speaks for all of its kind.
            is_spoken_for = not self._seconds and ticket.failure.kind in self._confirmed
            try:
                if is_spoken_for or sum(wasted) > _WASTE * self._seconds:
                    self._file(ticket)
                elif not ticket.confirmed:
                    self._confirm(ticket)
                elif not self._examine(ticket):
                    wasted.append(time.monotonic() - start)
            finally:
                del self._taken[ticket]

    def _excuses(self, finding: Finding, in_users_code: bool) -> bool:
        if not (finding.known and self._ledger.is_known(finding)):
            return False
        return not (in_users_code and finding.catalogue) or finding.known.accepted

    def _hold(self, ticket: Ticket) -> None:
        with self._lock:
            ticket.matched = False
            self.pending.append(ticket)
            self._unexamined(ticket.failure)

    def _release(self, ticket: Ticket) -> None:
        with self._lock:
            self.pending.remove(ticket)

    def _drop_held(self) -> None:
        with self._lock:
            if self.pending:
                return
            for finding in self._held:
                if finding.id not in self._ledger.tallies:
                    self._ledger.drop(finding)
            self._held = []

    def _is_left(self, ticket: Ticket) -> bool:
        """Counts the faults on record that it shows, and keeps what is left of it."""
        match = self.identity.match(ticket.failure)
        for fault in match.faults:
            self._count(fault, ticket)
        if match.rest and match.rest != ticket.failure:
            ticket.failure = match.rest
            ticket.confirmed = False
        ticket.matched = True
        return bool(match.rest)

    def _count(self, finding: Finding, ticket: Ticket) -> None:
        failure = ticket.failure
        with self._lock:
            stores = self._stores_known or not self._excuses(finding, failure.is_users)
            if stores:
                finding = self._ledger.adopted(finding)
            if failure.place and finding.id not in self._ledger.tallies and finding.place != failure.place:
                finding = dataclasses.replace(finding, place=failure.place)
                finding = self._ledger.store(finding) if stores else finding
            if failure.is_users:
                self._in_users_code.add(finding.id)
            self._targets.setdefault(finding.id, failure.target_of(finding))
            if finding.id not in self._ledger.tallies:
                self.announce(finding)
            if finding.id not in ticket.findings:
                ticket.findings.add(finding.id)
                self._ledger.count(finding, failure.case, ticket.seconds, sighted=stores)

    def _file(self, ticket: Ticket) -> None:
        with self._lock:
            if not ticket.examined:
                self._count(
                    self._ledger.store(self._unexamined(ticket.failure).with_other(ticket.failure.case)), ticket
                )
            self._release(ticket)

    def _next(self) -> Ticket | None:
        """The rarest symptom first, so that a common fault cannot use up the time; and its smallest case."""
        with self._choosing:
            while stale := [ticket for ticket in self._free() if not ticket.matched]:
                self._ledger.refresh()
                for ticket, is_left in zip(stale, self._pool.map(self._is_left, stale)):
                    if not is_left:
                        self._release(ticket)
            waiting = [ticket for ticket in self._free() if ticket.matched]
            counts = collections.Counter(ticket.failure.kind for ticket in waiting)

            def order(ticket: Ticket) -> tuple[int, ...]:
                plan = ticket.failure.case.plan
                return not ticket.confirmed, counts[ticket.failure.kind], len(plan.reference.nodes), plan.work

            if first := min(waiting, key=order, default=None):
                self._taken[first] = first.failure.kind
            return first

    def _free(self) -> list[Ticket]:
        """Those of a kind that no examiner is working on. Its finding may well account for the others."""
        taken = self._taken.copy()
        return [x for x in list(self.pending) if x not in taken and x.failure.kind not in taken.values()]

    def _confirm(self, ticket: Ticket) -> None:
        failure = ticket.failure
        outcomes = (afresh(self._pool, failure.case, failure.target) for _ in range(_CONFIRMATIONS))
        if not (outcome := next((outcome for outcome in outcomes if outcome.failed), None)):
            # Nothing tells apart the flaky failures of one kind, so they share a finding.
            flaky = self._on_record(failure, lambda finding: bool(finding.flaky))
            flaky = flaky or dataclasses.replace(self._first_seen(failure), flaky=ticket.around)
            self._count(self._ledger.store(flaky.with_other(failure.case)), ticket)
            self._release(ticket)
            return
        if (first := failure.outcome.mismatch) and outcome.mismatch and first.digest != outcome.mismatch.digest:
            outcome = dataclasses.replace(outcome, mismatch=dataclasses.replace(outcome.mismatch, varies=True))
        failure = dataclasses.replace(failure, outcome=outcome)
        if failure.target and self.identity.is_jax_own(failure):
            failure = failure.blamed_on_jax()
        if failure.kind != ticket.failure.kind:
            ticket.matched = False
        ticket.failure = failure
        ticket.confirmed = True
        self._confirmed.add(failure.kind)

    def _examine(self, ticket: Ticket) -> bool:
        """Returns whether it led to a new finding."""
        failure = ticket.failure
        with self._lock:
            holder = self._unexamined(failure)
        examination = self._examination(failure.target, failure)
        finding = examination.shrunk(dataclasses.replace(holder, case=failure.case, outcome=failure.outcome))
        with self._concluding:
            duplicate = examination.merged(finding, failure)
            if duplicate:
                kept = duplicate
            else:
                kept = self._ledger.store(examination.blamed(self._as_new(finding, holder, failure)))
                self.identity.note_present(kept, failure.target)
        self._count(kept, ticket)
        was_examined = ticket.examined
        ticket.examined = True  # Should the run be interrupted now, it has its finding.
        for other in list(self.pending):
            other.matched = other is ticket
        self._report(kept)
        # Shrinking may have left behind a second fault, or gone over to one.
        # The least size of a large one is seldom found in time, so each smaller case would pass for a second fault.
        rest = None if is_large(failure.case) else self.identity.match(failure).rest
        if rest and not was_examined and not (duplicate and rest == failure):
            ticket.failure = rest
            ticket.confirmed = ticket.examined = rest == failure
        else:
            self._release(ticket)
        return not duplicate

    def _as_new(self, finding: Finding, holder: Finding, failure: Failure) -> Finding:
        """The unexamined finding of an earlier run keeps its id, if it is this fault."""
        is_holder = holder.case == failure.case or resembles(finding, holder.case, holder.outcome)
        if not is_holder or holder not in self._ledger.on_record(holder.target):
            return dataclasses.replace(finding, id=self._first_seen(failure).id, others=())
        return dataclasses.replace(finding, others=tuple(x for x in finding.others if not meets_a_rule(finding, x)))

    def _report(self, finding: Finding) -> None:
        cannot_run = finding.whole and not finding.case.geometry.module
        if finding.id in self._targets and not (finding.reproducer or finding.catalogue or cannot_run):
            self._examination(self._targets[finding.id]).reported(finding)

    def _examination(self, target: Target | None, failure: Failure | None = None) -> Examination:
        domain = failure.domain(self._pool) if failure else None
        return Examination(self._pool, self._ledger, self.identity, self._seconds, target, domain, self.until)

    def _on_record(self, failure: Failure, wanted: Callable[[Finding], bool]) -> Finding | None:
        for finding in self._ledger.on_record(label_of(failure.target)):
            is_here = finding.backend == self._ledger.environment.backend
            if is_here and wanted(finding) and kind_of(finding) == failure.kind:
                return finding
        return None

    def _unexamined(self, failure: Failure) -> Finding:
        """The unexamined finding of the failure's kind, from this run or an earlier one. It is on disk."""
        finding = self._on_record(failure, lambda finding: not (finding.examined or finding.flaky or finding.whole))
        if not finding:
            finding = self._ledger.store(self._first_seen(failure))
            self._held.append(finding)
        return finding

    def _first_seen(self, failure: Failure, unique: bool = True) -> Finding:
        """Unless it is to be `unique`, it gets the id that an earlier run gave the same failure."""
        backend = self._ledger.environment.backend
        finding = Finding.first_seen(failure.case, failure.outcome, backend, label_of(failure.target))
        source = target_source(failure.target, self._ledger.database) if failure.target else None
        id = self._ledger.unused_id(finding.id) if unique else finding.id
        return dataclasses.replace(finding, id=id, target_source=source, place=failure.place)
