"""Turns failures into findings, one for each cause."""

import collections
import dataclasses
import threading
import time
from collections.abc import Callable

from opsuite.cases.case import Case
from opsuite.database.finding import Finding
from opsuite.runner.outcome import Outcome
from opsuite.runner.pool import Pool
from opsuite.runner.worker import Worker
from opsuite.triage import examination
from opsuite.triage.ledger import Ledger
from opsuite.triage.matching import agrees, fenced_off, is_jax_own, match, same_stage
from opsuite.triage.trials import Trials

_CONFIRMATIONS = 3
_MAX_OTHERS = 50
# Shrinking that only leads back to findings on record may take this many budgets in one round.
_WASTE = 4


@dataclasses.dataclass(frozen=True)
class Failure:
    case: Case
    outcome: Outcome
    seconds: float = 0.0
    """Into the search."""
    before: tuple[Case, ...] = ()
    beside: tuple[Case, ...] = ()
    plain: bool = False
    """Whether it was shown to be JAX's own although a target is under test."""
    confirmed: bool = False
    like: Finding | None = None
    """The catalogue's fault that accounts for it."""
    matched: object = None


class Triage:
    def __init__(
        self, pool: Pool, ledger: Ledger, shrink_seconds: float, announce: Callable[[Finding], None] = lambda _: None
    ):
        self.pool, self.ledger, self._seconds, self._announce = pool, ledger, shrink_seconds, announce
        self._domains = {plain: Trials(pool, 0, plain).domain for plain in (False, True)}
        self.pending: list[Failure] = []
        self._placeholders: dict[tuple[str, ...], Finding] = {}
        self._lock = threading.Lock()

    def note(self, failure: Failure) -> None:
        """From any lane. The first failure of its kind is on disk when this returns."""
        with self._lock:
            self.pending.append(failure)
            on_record = self.ledger.on_record(self._target(failure))
            if not any(agrees(finding, failure.case, failure.outcome) for finding in on_record):
                self._placeholder(failure)

    def settle(self) -> None:
        """Examines the pending failures. No search may be running."""
        self.ledger.refresh()
        wasted = 0.0
        while self._match_pending() and wasted <= _WASTE * self._seconds and (failure := self._next()):
            start = time.monotonic()
            is_new = self._examine(failure)
            self.pending = [other for other in self.pending if other is not failure]
            wasted += time.monotonic() - start if failure.confirmed and not is_new else 0
        self.set_aside()
        lacking = [tally.finding for tally in self.ledger.tallies.values() if not tally.finding.reproducer]
        self.pool.map(lambda worker, finding: examination.reported(finding, worker, self.ledger), lacking)

    def _next(self) -> Failure | None:
        """The rarest symptom first, so that a common fault cannot use up the time; and its smallest case."""
        kinds = collections.Counter(map(self._kind, self.pending))
        # With no time to shrink, one confirmed failure speaks for all of its kind.
        done = set() if self._seconds else {self._kind(f) for f in self.pending if f.confirmed and not f.like}
        return min(
            (failure for failure in self.pending if failure.like or self._kind(failure) not in done),
            key=lambda f: (
                not f.confirmed,
                kinds[self._kind(f)],
                len(f.case.plan.reference.nodes),
                f.case.plan.reference.work,
            ),
            default=None,
        )

    def set_aside(self) -> None:
        """Files what is still pending without running anything, as after Ctrl-C."""
        kept = set()
        for failure in sorted(self.pending, key=lambda failure: not failure.confirmed):
            targets = dict.fromkeys([self._target(failure), *([None] if failure.outcome.specific else [])])
            on_record = (f for t in targets for f in self.ledger.on_record(t) if f.id not in self._placeholder_ids())
            finding = next((f for f in on_record if agrees(f, failure.case, failure.outcome)), None)
            if finding is None:
                finding = self._placeholder(failure)
                kept.add(finding.id)
                if failure.case != finding.case and len(finding.others) < _MAX_OTHERS:
                    finding = self.ledger.store(dataclasses.replace(finding, others=(*finding.others, failure.case)))
                    if self._kind(failure) in self._placeholders:
                        self._placeholders[self._kind(failure)] = finding
            elif not self.ledger.has(finding):
                finding = self.ledger.store(_adopted(self._first_seen(failure), finding))
            self.ledger.count(finding, failure.seconds)
        for placeholder in self._placeholders.values():
            if placeholder.id not in kept and placeholder.id not in self.ledger.tallies:
                self.ledger.drop(placeholder)
        self.pending, self._placeholders = [], {}
        self.ledger.record_sightings()

    def _target(self, failure: Failure) -> str | None:
        return None if failure.plain else self.pool.settings.target_label

    def _first_seen(self, failure: Failure) -> Finding:
        return Finding.first_seen(
            failure.case, failure.outcome, self.pool.settings.backend_label, self._target(failure)
        )

    def _kind(self, failure: Failure) -> tuple[str, ...]:
        outcome = failure.outcome
        return outcome.verdict, outcome.symptom, "" if outcome.specific else failure.case.op, str(failure.plain)

    def _placeholder_ids(self) -> set[str]:
        return {finding.id for finding in self._placeholders.values()}

    def _placeholder(self, failure: Failure) -> Finding:
        """The finding that stands for all unexamined failures of this kind."""
        kind, finding = self._kind(failure), self._first_seen(failure)
        if kind not in self._placeholders:
            on_record = self.ledger.on_record(finding.target)
            if earlier := next((f for f in on_record if self._stands_for(f, kind)), None):
                return earlier
            while any(f.id == finding.id for f in on_record):  # It was examined once, and no longer accounts for it.
                finding = dataclasses.replace(finding, id=f"{(int(finding.id, 16) + 1) % 16**10:010x}")
            self._placeholders[kind] = self.ledger.store(finding)
        return self._placeholders[kind]

    def _stands_for(self, finding: Finding, kind: tuple[str, ...]) -> bool:
        unexamined = finding.shrunk == "no" and not finding.flaky and not finding.known
        return unexamined and self._kind(Failure(finding.case, finding.outcome))[:3] == kind[:3]

    def _match_pending(self) -> bool:
        """Counts the failures that are on record. Returns whether any are left."""
        for failure, (findings, rest) in zip(list(self.pending), self.pool.map(self._match, list(self.pending))):
            for finding in findings:
                self.ledger.count(finding, failure.seconds)
            self.pending = [other for other in self.pending if other is not failure] + ([rest] if rest else [])
        return bool(self.pending)

    def _match(self, worker: Worker, failure: Failure) -> tuple[list[Finding], Failure | None]:
        """The stored findings that account for the failure, and what is left to examine."""
        case, outcome, on_record = failure.case, failure.outcome, self._examined(self._target(failure))
        # Trying again is only worth its compiles once there is more on record.
        state = (
            tuple((f.id, len(f.conditions)) for f in on_record if agrees(f, case, outcome)),
            failure.plain,
            failure.confirmed,
        )
        if state == failure.matched:
            return [], failure
        failure = dataclasses.replace(failure, matched=state)
        if self._target(failure) and any(agrees(finding, case, outcome) for finding in self._examined(None)):
            if outcome.specific:  # No target is the cause of a failed check inside XLA.
                on_record += self._examined(None)
            elif not failure.confirmed and is_jax_own(worker, case, outcome):
                return self._match(worker, dataclasses.replace(failure, plain=True))
        domain = self._domains[failure.plain]
        result = match(case, outcome, on_record, domain, lambda case: worker.run(case, plain=failure.plain))
        stored = [finding for finding in result.findings if self.ledger.has(finding)]
        if result.rest:
            return stored, failure if result.rest[0] == case else Failure(
                *result.rest, failure.seconds, plain=failure.plain
            )
        if not self.ledger.has(result.findings[-1]):
            return stored, dataclasses.replace(failure, like=result.findings[-1])
        return stored, None

    def _examined(self, target: str | None) -> list[Finding]:
        return [finding for finding in self.ledger.on_record(target) if finding.shrunk != "no" or finding.known]

    def _examine(self, failure: Failure) -> Finding | None:
        """Takes one step with a failure that is not on record. Returns its finding, if that is a new one."""
        if not failure.confirmed:
            self._confirm(failure)
            return None
        finding = self._first_seen(failure)
        if failure.like:
            finding = _adopted(finding, failure.like)
        if not self.ledger.has(finding):
            self._placeholders[(finding.id,)] = self.ledger.store(finding)
        trials = Trials(self.pool, self._seconds, failure.plain)
        if self._seconds:
            # A target that calls `jax.lax` has its faults too, and must not be shrunk into one of those either.
            on_record = (f for target in dict.fromkeys([finding.target, None]) for f in self._examined(target))
            known = [f for f in on_record if self.ledger.is_known(f)]
            hint = failure.like.case if failure.like else None
            finding = examination.shrunk(finding, trials, hint, fenced_off(known, failure.case, failure.outcome))
        if failure.like and not agrees(failure.like, finding.case, finding.outcome):
            finding = dataclasses.replace(finding, known=None, releases={}, blame={})
        kept = _adopted(finding, failure.like) if failure.like and finding.known else self._same_as(finding)
        if kept.case == finding.case and not kept.blame and self._seconds:
            trials.limit(max(trials.seconds_left, self._seconds / 4))
            kept = self._same_as(examination.blamed(kept, trials))
        is_new = not self.ledger.has(kept) or kept.id in self._placeholder_ids()
        self._placeholders = {kind: f for kind, f in self._placeholders.items() if f.id != kept.id}
        self.ledger.count(kept := self.ledger.store(kept), failure.seconds)
        if is_new:
            self._announce(kept)
        return kept if is_new else None

    def _confirm(self, failure: Failure) -> None:
        """Runs the failure again, alone, and queues it as it turns out."""
        trials = Trials(self.pool, 0, failure.plain)
        outcome = next((o for o in (trials.alone(failure.case) for _ in range(_CONFIRMATIONS)) if o.failed), None)
        if outcome:
            like = failure.like if outcome.same_symptom(failure.outcome) else None
            again = dataclasses.replace(failure, outcome=outcome, confirmed=True, like=like)
            plain = (
                self._target(again)
                and self.pool.submit(lambda worker: is_jax_own(worker, failure.case, outcome)).result()
            )
            self.pending.append(dataclasses.replace(again, plain=True) if plain else again)
            return
        around = {name: [case.to_json() for case in getattr(failure, name)] for name in ("before", "beside")}
        finding = dataclasses.replace(self._first_seen(failure), flaky=around)
        for earlier in self.ledger.on_record(finding.target):
            if earlier.flaky and self._kind(Failure(earlier.case, earlier.outcome))[:3] == self._kind(failure)[:3]:
                others = dict.fromkeys(case for case in (*earlier.others, failure.case) if case != earlier.case)
                finding = dataclasses.replace(earlier, others=tuple(others)[-_MAX_OTHERS:])
        finding = self.ledger.store(finding)
        self._placeholders = {kind: f for kind, f in self._placeholders.items() if f.id != finding.id}
        self.ledger.count(finding, failure.seconds)

    def _same_as(self, finding: Finding) -> Finding:
        """The finding on record that this shrunk one turns out to be, with what is now known; else itself."""
        self.ledger.refresh()
        placeholders = self._placeholder_ids()
        for other in self.ledger.on_record(finding.target):
            if other.id == finding.id and other.others:  # An earlier session left these to examine.
                finding = dataclasses.replace(finding, others=_outside(finding, other))
            if (
                other.id in (finding.id, *placeholders)
                or other.flaky
                or not other.outcome.same_symptom(finding.outcome)
            ):
                continue
            if agrees(other, finding.case, finding.outcome) and (other.shrunk != "no" or other.known):
                return other if self.ledger.has(other) else _adopted(finding, other)
            if other.known or not (agrees(finding, other.case, other.outcome) or same_stage(finding, other)):
                continue
            if other.shrunk == "no":  # An earlier session had no time for it.
                return dataclasses.replace(finding, id=other.id, others=_outside(finding, other))
            new = (condition for condition in finding.conditions if condition not in other.conditions)
            return dataclasses.replace(other, conditions=(*other.conditions, *new))
        return finding


def _outside(finding: Finding, earlier: Finding) -> tuple[Case, ...]:
    return tuple(case for case in earlier.others if not agrees(finding, case, earlier.outcome))


def _adopted(finding: Finding, shipped: Finding) -> Finding:
    """A finding of this database that the catalogue accounts for."""
    return dataclasses.replace(
        finding,
        target=None,
        known=shipped.known,
        conditions=shipped.conditions,
        blame=finding.blame or shipped.blame,
        releases=shipped.releases,
    )
