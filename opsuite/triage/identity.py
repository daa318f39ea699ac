"""Decides whether a failure is a fault that is on record. Nothing else does.

It is that fault if the platform, the symptom and one of the fault's rules agree, if the fault's own case still fails
here as it was recorded, and if the failing case passes once the rule's trigger is taken away. In doubt it is new,
since a hidden fault costs more than a duplicate.
"""

import dataclasses
from collections.abc import Iterable

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.cases.domain import Domain
from opsuite.cases.inner import holds_within
from opsuite.database.finding import Finding
from opsuite.oracle.evidence import OTHER_VALUES, Mismatch
from opsuite.results.outcome import Outcome
from opsuite.search.shrinking import simpler, without_trigger
from opsuite.triage.ledger import Ledger
from opsuite.workers.worker import Worker

_MAX_FAULTS_IN_ONE_CASE, _DISPUTED = 4, 4
_REMEMBERED = 2000


@dataclasses.dataclass(frozen=True)
class Failure:
    case: Case
    outcome: Outcome
    target: str | None
    """None where `jax.lax` fails alike."""

    @property
    def kind(self) -> tuple[str | None, ...]:
        """All that tells two failures apart before they are examined."""
        outcome = self.outcome
        return (
            outcome.verdict,
            outcome.symptom,
            outcome.trace.origin,
            None if outcome.specific else self.case.op,
            self.target,
        )

    @classmethod
    def of(cls, finding: Finding) -> "Failure":
        return cls(finding.case, finding.outcome, finding.target)


@dataclasses.dataclass(frozen=True)
class Match:
    faults: tuple[Finding, ...] = ()
    """Those on record that the failure shows."""
    rest: Failure | None = None
    """What still fails once their triggers are taken away."""


def has_symptom(finding: Finding, outcome: Outcome) -> bool:
    return finding.outcome.same_symptom(outcome) or (outcome.failed and outcome.symptom in finding.symptoms)


def stays_alike(first: Outcome, outcome: Outcome) -> bool:
    """Whether a variant of a case may still show its fault."""
    if first.mismatch and outcome.mismatch and _needs_other_data(outcome.mismatch, first.mismatch):
        return False
    return outcome.same_symptom(first) and outcome.trace.origin == first.trace.origin


def meets_a_rule(finding: Finding, case: Case) -> bool:
    return finding.is_of(case) or any(holds_within(rule, case) for rule in finding.rules)


def resembles(finding: Finding, case: Case, outcome: Outcome) -> bool:
    """As much of the decision as needs nothing to be run. One failed check inside JAX or XLA is one cause."""
    if finding.flaky or not has_symptom(finding, outcome) or not _signature_agrees(finding, case, outcome):
        return False
    return (outcome.specific and not finding.catalogue) or meets_a_rule(finding, case)


def _signature_agrees(finding: Finding, case: Case, outcome: Outcome) -> bool:
    own, mismatch, signature = finding.outcome.mismatch, outcome.mismatch, outcome.signature
    if own and mismatch and _needs_other_data(own, mismatch):
        return False
    if not finding.signatures:  # No variant of its case has been tried.
        return not mismatch or signature in ("", OTHER_VALUES, finding.outcome.signature)
    scrambled = signature == OTHER_VALUES and steps_of(case) > steps_of(finding.case)
    return not signature or scrambled or signature in finding.signatures


def _needs_other_data(fault: Mismatch, other: Mismatch) -> bool:
    """Whether `fault` took data of a kind that `other` did without. Rounding cannot spoil data that has none."""
    if fault.unusual:  # A step may make such values out of data that is in range.
        return not set(fault.unusual) <= set(other.unusual)
    return fault.of_range and other.in_range


def steps_of(case: Case) -> int:
    return sum(bool(node.operands) for node in case.plan.reference.nodes)


def reproduces(finding: Finding, outcome: Outcome) -> bool:
    """Whether the finding's own case, with this outcome, fails as it was recorded."""
    own, now = finding.outcome.mismatch, outcome.mismatch
    if not (own and now):
        return resembles(dataclasses.replace(finding, flaky=None), finding.case, outcome)
    if own.digest == now.digest or own.varies and _signature_agrees(finding, finding.case, outcome):
        return True
    # Another device or release may round otherwise, or leave other garbage in the same places.
    return bool(own.pattern) and own.pattern == now.pattern and (own.of_range or own.where == now.where)


class Identity:
    """For one target as it is now: it remembers which findings reproduce."""

    def __init__(self, ledger: Ledger, domain: Domain):
        self._ledger, self._domain = ledger, domain
        self._outcomes: dict[tuple[Case, bool], Outcome] = {}
        self._present: dict[tuple[str, Case], bool] = {}

    def match(self, worker: Worker, failure: Failure) -> Match:
        for finding in self._examined(failure.target):
            if finding.stands_for(failure.case, failure.outcome):
                return Match((finding,))
        faults: list[Finding] = []
        for _ in range(_MAX_FAULTS_IN_ONE_CASE):
            if not (fault := self.suspect(worker, failure)):
                break
            if failure.outcome.specific or fault.is_of(failure.case):
                return Match((*faults, fault))
            # The rest of the case runs on the target, so that a fault of its own still shows.
            without_target = failure.target is None
            cures = without_trigger(failure.case, fault.rules, Domain() if without_target else self._domain)
            tried = (Failure(cure, self._run(worker, cure, without_target), failure.target) for cure in cures)
            cured = next((each for each in tried if each.outcome.passed or each.outcome.failed), None)
            if cures and fault.known and not cured:
                break  # Nothing near it could be checked, so nothing shows that this is the known fault.
            if not cured or cured.outcome.passed:
                return Match((*faults, fault))
            faults += [fault] * (not cured.outcome.same_symptom(failure.outcome))
            failure = cured
        return Match(tuple(faults), failure)

    def suspect(self, worker: Worker, failure: Failure) -> Finding | None:
        """The first fault on record that the failure resembles, and that is there now."""
        case, outcome = failure.case, failure.outcome
        for target in dict.fromkeys([failure.target, None]):
            alike = [finding for finding in self._examined(target) if resembles(finding, case, outcome)]
            # A fault of JAX shows through a target that calls it. No target is the cause of a failed check in XLA.
            if alike and (target == failure.target or outcome.specific or self.is_jax_own(worker, failure)):
                for finding in alike:
                    if self._is_present(worker, finding):
                        return finding
        return None

    def duplicate_of(self, worker: Worker, new: Finding) -> Finding | None:
        """The fault on record that a finding turns out to be once it is examined: the rule of either fits the other."""
        for old in self._examined(new.target):
            alike = resembles(dataclasses.replace(old, rules=(Condition(),)), new.case, new.outcome)
            if (
                alike
                and (meets_a_rule(old, new.case) or self._widens(worker, new, old))
                and self._is_present(worker, old)
            ):
                return old
        return None

    def _widens(self, worker: Worker, new: Finding, old: Finding) -> bool:
        """Whether the new rule takes in the old case, and is right about that case's variants where the two differ."""
        # A partial rule for an operator may be far too wide. One for a graph names every step that is left in it.
        sure = bool(new.variation and new.variation.exact) or all("op" not in rule.needs for rule in new.rules)
        if not (sure and meets_a_rule(new, old.case)):
            return False
        disputed = [
            case for case in simpler(old.case, Domain()) if meets_a_rule(new, case) and not meets_a_rule(old, case)
        ]
        return not any(self._run(worker, case, not old.target).passed for case in disputed[:_DISPUTED])

    def is_slip(self, worker: Worker, start: Failure, variant: Failure, but: str) -> bool:
        """Whether a variant of a failing case shows a fault on record, in place of the one with the id `but`.

        A step that only takes away what disguised that fault's symptom is no slip.
        """
        fault = self.suspect(worker, variant)
        if not fault or fault.id == but:
            return False
        return not (meets_a_rule(fault, start.case) and steps_of(variant.case) < steps_of(start.case))

    def is_jax_own(self, worker: Worker, failure: Failure) -> bool:
        """Whether `jax.lax` in the target's place fails alike, down to the wrong values."""
        if not worker.info().provided:  # The file of a whole program has run, and cannot be left out again.
            return False
        own, lax = failure.outcome, self._run(worker, failure.case, True)
        if own.mismatch and lax.mismatch:  # Garbage differs from one call to the next.
            return lax.mismatch.varies or (own.same_symptom(lax) and own.mismatch.digest == lax.mismatch.digest)
        return own.same_symptom(lax)

    def _run(self, worker: Worker, case: Case, without_target: bool) -> Outcome:
        if len(self._outcomes) > _REMEMBERED:
            self._outcomes.clear()
        if (outcome := self._outcomes.get((case, without_target))) is None:
            outcome = self._outcomes[case, without_target] = worker.run(case, without_target=without_target)
        return outcome

    def _examined(self, target: str | None) -> Iterable[Finding]:
        return (finding for finding in self._ledger.on_record(target) if finding.examined)

    def _is_present(self, worker: Worker, finding: Finding) -> bool:
        """Had the code changed, or another fault come on top, its own case would no longer give what was recorded."""
        if finding.catalogue and finding.outcome.verdict != "wrong":
            return True  # Their symptoms say enough, and a crash or a hang is dear to repeat.
        if (key := (finding.id, finding.case)) not in self._present:
            outcomes = (worker.run(finding.case, without_target=not finding.target) for _ in range(finding.runs_needed))
            self._present[key] = any(reproduces(finding, outcome) for outcome in outcomes)
        return self._present[key]

    def note_present(self, finding: Finding) -> None:
        self._present[finding.id, finding.case] = True
