"""Decides whether a failure is a fault that is on record. Nothing else does.

It is that fault if the platform, the symptom and one of the fault's rules agree, if the fault's own case still fails
here as it was recorded, and if the failing case passes once the rule's trigger is taken away. Where no rule holds,
the cause must agree in its place: the steps and dtypes that set it off, the stage at fault, and the workaround. In
doubt it is new, since a hidden fault costs more than a duplicate.

A rule that names only the operator excuses only the pattern of the finding's own case. If cases without the trigger
exist and none can be checked, a known fault does not match. If none exists, the other points suffice, except that an
accepted wrong result with a partial condition needs a distinct pattern. A message that names one failed check inside
JAX or XLA has one cause, and needs no such case. Faults of the partitioner, and the catalogue's tracing faults and
failed checks, apply to every backend, and so do its wrong results where their own cases show. Flaky failures of one
kind share a finding, since nothing tells them apart.
"""

import dataclasses
from collections.abc import Iterable

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.cases.domain import Domain
from opsuite.cases.inner import holds_within
from opsuite.database.finding import Finding
from opsuite.ops.accuracy.geometry import Sweep
from opsuite.ops.graph.geometry import Graph
from opsuite.oracle.evidence import OTHER_VALUES, Mismatch
from opsuite.protocol.requests import Check, CompilerOptions, Locate
from opsuite.protocol.target import Target, label_of
from opsuite.results.outcome import LOST_DIGITS, Outcome
from opsuite.search.reshaping import further
from opsuite.search.shrinking import distance, simpler, without_trigger
from opsuite.triage.causes import Cause, cause_of
from opsuite.triage.failure import Failure
from opsuite.triage.ledger import Ledger
from opsuite.workers.pool import WorkerPool

_MAX_FAULTS_IN_ONE_CASE = 4
_DISPUTED = 4
_CURES = 4
_REMEMBERED = 2000
_SECONDS_TO_LOCATE = 20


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
    if spoils_more(finding, case, outcome):
        return False
    return (outcome.specific and not finding.catalogue) or meets_a_rule(finding, case)


def _resembles_anywhere(finding: Finding, case: Case, outcome: Outcome) -> bool:
    """Whatever its rules say."""
    return resembles(dataclasses.replace(finding, rules=(Condition(),)), case, outcome)


def spoils_more(finding: Finding, case: Case, outcome: Outcome) -> bool:
    """Whether a result is wrong that the finding left right. Only an operator's results keep their meaning."""
    spoilt = set(finding.outcome.wrong_results)
    if not spoilt or case.op != finding.case.op or (isinstance(case.geometry, Graph) and case != finding.case):
        return False
    return not spoilt.issuperset(outcome.wrong_results)


def _signature_agrees(finding: Finding, case: Case, outcome: Outcome) -> bool:
    own = finding.outcome.mismatch
    mismatch = outcome.mismatch
    signature = outcome.signature
    if own and mismatch and _needs_other_data(own, mismatch):
        return False
    if not finding.signatures:  # No variant of its case has been tried.
        return not mismatch or signature in ("", OTHER_VALUES, finding.outcome.signature)
    if own and mismatch and mismatch.equation and not own.equation and case.op != finding.case.op:
        return True  # A routine that gets a wrong operand breaks some equation, whatever the pattern was.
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
    own = finding.outcome.mismatch
    now = outcome.mismatch
    if not (own and now):
        return resembles(dataclasses.replace(finding, flaky=None), finding.case, outcome)
    if spoils_more(finding, finding.case, outcome):
        return False
    if own.digest == now.digest or own.varies and _signature_agrees(finding, finding.case, outcome):
        return True
    # Another device or release may round otherwise, or leave other garbage in the same places.
    return bool(own.pattern) and own.pattern == now.pattern and (own.of_range or own.where == now.where)


def _is_accepted_value_fault(finding: Finding) -> bool:
    """Wrong values have no message to tell two faults apart by, and a rule that was learnt may be far too wide."""
    return bool(finding.known) and not finding.catalogue and finding.outcome.mismatch is not None


def _is_exact(finding: Finding) -> bool:
    return finding.variation is not None and finding.variation.exact


def _cures(case: Case, fault: Finding, domain: Domain) -> list[Case]:
    """The nearest cases in which no rule of the fault holds."""
    if isinstance(case.geometry, Sweep):  # It is one function on a few arguments, which leaves nothing to take away.
        return []
    plainer = without_trigger(case, fault.rules, domain)
    if plainer or not _is_accepted_value_fault(fault):
        return plainer
    outside = [other for other in further(case) if not meets_a_rule(fault, other) and not domain.excludes(other)]
    return sorted(outside, key=lambda other: distance(other.features, case.features))[:_CURES]


class Identity:
    """It remembers what it has run, and so holds only while the targets stay as they are."""

    def __init__(self, pool: WorkerPool, ledger: Ledger):
        self._pool = pool
        self._ledger = ledger
        self._outcomes: dict[tuple[Case, Target | None, str], Outcome] = {}
        self._present: dict[tuple[str, Case, Target | None], bool] = {}

    def match(self, failure: Failure) -> Match:
        for finding in self._examined(failure.target):
            if finding.stands_for(failure.case, failure.outcome):
                return Match((finding,))
        faults: list[Finding] = []
        for _ in range(_MAX_FAULTS_IN_ONE_CASE):
            if not (fault := self.suspect(failure)):
                break
            if failure.outcome.specific or fault.is_of(failure.case):
                return Match((*faults, fault))
            cures = _cures(failure.case, fault, failure.domain(self._pool))
            cured = self._first_checked(cures, failure)
            if not cured and self._needs_cure(fault, failure, cures):
                break
            if not cured or cured.outcome.passed:
                return Match((*faults, fault))
            if not cured.outcome.same_symptom(failure.outcome):
                faults.append(fault)
            failure = cured
        if variant_of := self._by_cause(failure):
            return Match((*faults, variant_of))
        return Match(tuple(faults), failure)

    def suspect(self, failure: Failure) -> Finding | None:
        """The first fault on record that the failure resembles, and that is there now."""
        for target in dict.fromkeys([failure.target, None]):
            alike = [finding for finding in self._examined(target) if resembles(finding, failure.case, failure.outcome)]
            # A fault of JAX shows through a target that calls it. No target is the cause of a failed check in XLA.
            if alike and (target == failure.target or failure.outcome.specific or self.is_jax_own(failure)):
                for finding in alike:
                    if self._is_present(finding, target):
                        return finding
        return None

    def duplicate_of(self, new: Finding, failure: Failure) -> Finding | None:
        """The fault on record that the failure turns out to be, now that `new` has been made of it."""
        for old in self._examined(failure.target):
            if old.id == new.id or not _resembles_anywhere(old, new.case, new.outcome):
                continue
            fits = self._takes_in(old, new, failure) or self._widens(new, old, failure.target)
            if fits and self._is_present(old, failure.target):
                return old
        # The case as it was found may have held a second fault, which no workaround of this one cured.
        by_cause = self._by_cause(dataclasses.replace(failure, case=new.case, outcome=new.outcome))
        return by_cause if by_cause and by_cause.id != new.id else None

    def is_slip(self, start: Case, variant: Failure, but: str) -> bool:
        """Whether a variant of a failing case shows a fault on record, in place of the one with the id `but`.

        A step that only takes away what disguised that fault's symptom is no slip.
        """
        fault = self.suspect(variant)
        if not fault or fault.id == but:
            return False
        if _is_accepted_value_fault(fault) and self.match(variant).rest:
            return False
        return not (meets_a_rule(fault, start) and steps_of(variant.case) < steps_of(start))

    def is_jax_own(self, failure: Failure) -> bool:
        """Whether JAX without the target fails alike, down to the wrong values."""
        own = failure.outcome
        plain = self._run(failure.case, None)
        # A target inherits JAX's formula for a derivative, and rounds it otherwise.
        if own.mismatch and plain.mismatch and own.symptom != LOST_DIGITS:  # Garbage differs from one call to the next.
            return plain.mismatch.varies or (own.same_symptom(plain) and own.mismatch.digest == plain.mismatch.digest)
        return own.same_symptom(plain)

    def note_present(self, finding: Finding, target: Target | None) -> None:
        self._present[finding.id, finding.case, target] = True

    def _by_cause(self, failure: Failure) -> Finding | None:
        """The fault on record that it is a variant of. What a user accepted excuses only what its rules say."""
        for finding in self._examined(failure.target):
            if finding.known and not finding.catalogue:
                continue
            if not _resembles_anywhere(finding, failure.case, failure.outcome):
                continue
            cause = cause_of(finding)
            if cause and self._has_cause(failure, cause) and self._is_present(finding, failure.target):
                return finding
        return None

    def _has_cause(self, failure: Failure, cause: Cause) -> bool:
        """The cheapest evidence comes first."""
        case = failure.case
        target = failure.target
        # Options compile the case as a whole, so an eager fault may be gone with any of them.
        if case.context.eager or not cause.may_strike(case):
            return False
        # A flaky failure would pass with the workaround by chance.
        if not self._run(case, target, cause.workaround).passed or not self._run(case, target).failed:
            return False
        if cause.trigger.needs:
            cured = self._first_checked(without_trigger(case, [cause.trigger], failure.domain(self._pool)), failure)
            if cured and cured.outcome.failed:
                return False
        if failure.outcome.verdict != "wrong":
            return True
        return cause.agrees_with(self._pool.ask(Locate(case, target=target, limit=_SECONDS_TO_LOCATE)))

    def _first_checked(self, cures: list[Case], failure: Failure) -> Failure | None:
        """They run on the target, so that a fault of its own still shows."""
        for cure in cures:
            outcome = self._run(cure, failure.target)
            if outcome.failed or outcome.is_free_of(failure.outcome):
                return dataclasses.replace(failure, case=cure, outcome=outcome)
        return None

    def _needs_cure(self, fault: Finding, failure: Failure, cures: list[Case]) -> bool:
        """Where no case without the trigger could be checked: whether too little shows that it is this fault."""
        if cures:
            return bool(fault.known)
        if not _is_accepted_value_fault(fault) or _is_exact(fault):
            return False
        return failure.outcome.signature in ("", OTHER_VALUES)

    def _takes_in(self, old: Finding, new: Finding, failure: Failure) -> bool:
        """Whether the old rule holds of the new case. A doubtful rule must also be borne out by the new one."""
        if not meets_a_rule(old, new.case):
            return False
        if not _is_accepted_value_fault(old) or meets_a_rule(new, old.case):
            return True
        return not self.match(dataclasses.replace(failure, case=new.case, outcome=new.outcome)).rest

    def _widens(self, new: Finding, old: Finding, target: Target | None) -> bool:
        """Whether the new rule takes in the old case, and is right about that case's variants where the two differ."""
        # A sweep's rule takes in every region that fails, for whatever cause.
        if old.known and isinstance(new.case.geometry, Sweep):
            return False
        # A partial rule for an operator may be far too wide. One for a graph names every step that is left in it.
        sure = _is_exact(new) or all("op" not in rule.needs for rule in new.rules)
        if not (sure and meets_a_rule(new, old.case)):
            return False
        variants = simpler(old.case, Domain())
        disputed = [case for case in variants if meets_a_rule(new, case) and not meets_a_rule(old, case)]
        return not any(self._run(case, target).passed for case in disputed[:_DISPUTED])

    def _run(self, case: Case, target: Target | None, options: CompilerOptions | None = None) -> Outcome:
        if len(self._outcomes) > _REMEMBERED:
            self._outcomes.clear()
        key = case, target, str(options)
        outcome = self._outcomes.get(key) or self._pool.check(Check(case, target=target, options=options or {}))
        self._outcomes[key] = outcome
        return outcome

    def _examined(self, target: Target | None) -> Iterable[Finding]:
        findings = self._ledger.on_record(label_of(target))
        if not target:
            findings += self._ledger.of_other_backends()
        return (finding for finding in findings if finding.examined)

    def _is_present(self, finding: Finding, target: Target | None) -> bool:
        """Had the code changed, or another fault come on top, its own case would no longer give what was recorded."""
        if finding.catalogue and finding.outcome.verdict != "wrong":
            return True  # Their symptoms say enough, and a crash or a hang is dear to repeat.
        key = finding.id, finding.case, target
        if key not in self._present:
            request = Check(finding.case, target=target, data=finding.outcome.data)
            outcomes = (self._pool.check(request) for _ in range(finding.runs_needed))
            self._present[key] = any(reproduces(finding, outcome) for outcome in outcomes)
        return self._present[key]
