"""Works out when a fault shows, by experiment.

The guess is the simplest set of needs that tells the failing variants of a case from the passing ones. Each round puts
it to cases that it has not seen: some that meet it and are as unlike the failures so far as can be, and some that miss
just one need. It is exact once several rounds in a row go as it foretold.
"""

import dataclasses
import re
from collections.abc import Sequence

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.cases.domain import Domain
from opsuite.cases.features import STEP_FEATURES
from opsuite.cases.learning import LEFT_OUT, Clause, Learner, all_hold, clauses_on, joined
from opsuite.database.finding import Finding, Variation
from opsuite.errors import CaseError
from opsuite.ops.base import CONTEXTS
from opsuite.ops.graph.geometry import Graph
from opsuite.program.choices import Choices
from opsuite.program.features import Value
from opsuite.program.records import changed
from opsuite.search.mutation import Mutator
from opsuite.search.reshaping import further
from opsuite.search.shrinking import distance, is_identity, simpler
from opsuite.strategies import graph
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.drawing import draw_case
from opsuite.strategies.sketch import Sketch
from opsuite.triage.identity import steps_of
from opsuite.triage.trials import IsSame, Trials

_ROUNDS = 20
_CALM_ROUNDS = 4
_CANDIDATES = 150
_CANDIDATES_OF_STEPS = 50
_DONORS = 12
_INSIDE = 4
_SMALLEST = 2
# What a passing case that the guess admits costs, where a plain clause costs 1.
_ADMITTED = 2.0
_NAMING = ("op", "routine", "transform")
"""The features that say what a case calls. Every condition of an operator keeps them."""
_IDLE = {*_NAMING, "compiler_setting", "has_constant", "has_identity"}
# What means the same in a graph as around any operator.
_OF_ANY_PROGRAM = (
    r"uses_.*|uneven_split|explicit_sharding|mesh_2d|any_empty|grad|jvp|vmap|scan|eager|clamped_start|.*layout"
    r"|setting_.*|longest_axis"
)
# What may be said to make no difference: the feature that must have varied, and those that would contradict it.
_REGARDLESS = {
    "dtype": ("dtype", "dtype|uses_|mixed_"),
    "layout": ("axis_order", "axis_order|channels_last|layout"),
    "rank": ("rank", "rank|spatial_axes"),
}


def investigate(finding: Finding, trials: Trials, is_same: IsSame) -> Finding:
    """The finding, whose case is the smallest, with its rule, its condition and its signatures."""
    study = _Study(finding.case, finding.original or finding.case, trials, is_same)
    calm = 0
    for _ in range(_ROUNDS):
        guess = study.guess()
        probes = study.probes(guess) if trials.seconds_left else []
        results = list(trials.each(probes, width=len(probes)))
        if not results or any(outcome.out_of_time for _, outcome in results):
            break
        study.take_in()
        told = [case for case, _ in results if case in study.failing or case in study.passing]
        calm = calm + 1 if all((case in study.failing) == all_hold(guess, case.features) for case in told) else 0
        if calm == _CALM_ROUNDS:
            break
    study.take_in()
    return study.concluded(finding, calm == _CALM_ROUNDS)


def _missed(needs: Sequence[Clause], case: Case) -> list[Clause]:
    return [need for need in needs if not need.holds(case.features)]


class _Study:
    def __init__(self, case: Case, original: Case, trials: Trials, is_same: IsSame):
        self._case = case
        self._original = original
        self._trials = trials
        self._is_same = is_same
        self._choices = Choices.seeded(case.id)
        self._seen = {case}
        self._of_steps = isinstance(case.geometry, Graph) or (is_identity(case) and steps_of(case) > 1)
        """Whether the fault is in the steps, and not in an operator."""
        self._donors: list[Case] = []
        self.failing = [case]
        self.passing = list[Case]()
        self.take_in()

    def take_in(self) -> None:
        own = self._trials.outcomes[self._case]
        for case, outcome in list(self._trials.outcomes.items()):
            if case in self._seen or not (_called(case) == _called(self._case) or self._of_steps):
                continue
            self._seen.add(case)
            if outcome.failed and self._is_same(self._case, case, outcome):
                self.failing.append(case)
            # Another context may hide a fault that is there.
            elif outcome.is_free_of(own) and set(case.kinds) <= set(self._case.kinds) and not self._is_blind(case):
                self.passing.append(case)

    def _is_blind(self, case: Case) -> bool:
        """Whether a wrong result could hardly show: an empty one passes anyway, and bool hides most sums."""
        own = self._case.plan.reference
        program = case.plan.reference
        hidden = (
            program.is_trivially_zero
            and not own.is_trivially_zero
            or program.output.type.dtype == "bool" != own.output.type.dtype
        )
        return hidden and self._trials.outcomes[self._case].verdict == "wrong"

    def _needs(self) -> list[Clause]:
        """Those that the smallest case meets."""
        names = {name for case in (*self.failing, *self.passing) for name in case.features} - _IDLE
        failing = [case.features for case in self.failing]
        if not self._of_steps:
            names -= STEP_FEATURES.keys() - self._case.geometry.features().keys()
            return [need for name in sorted(names) for need in clauses_on(name, failing)]
        found: list[Clause] = []
        for name in sorted(names):
            if name in STEP_FEATURES or name in CONTEXTS or re.fullmatch(_OF_ANY_PROGRAM, name):
                is_detail = name in STEP_FEATURES and not name.startswith("has_")
                found += clauses_on(name, failing, cost=1.3 if is_detail else 1)
        return [need for need in found if need.is_positive and self._is_telling(need)]

    def _is_telling(self, need: Clause) -> bool:
        """Of a fault in steps. Most need a few elements of some kind of number, which is not worth saying."""
        # Shrinking may have brought in a detail of a step, or a negation in the place of another step.
        if need.name == "has_negate" or (need.name in STEP_FEATURES and not need.name.startswith("has_")):
            return need.name in self._original.features
        if not need.name.startswith("uses_"):
            return not isinstance(need.need, dict) or need.need["min"] > 8
        steps = {name for name in self._case.features if name.startswith("has_")} - _IDLE
        plain = (case.features for case in self.passing if "uses_float32" in case.features or "int" in need.name)
        usual = need.name in ("uses_float32", "uses_integer", "uses_bool")
        return not usual and any(steps <= features.keys() and need.name not in features for features in plain)

    def guess(self, admitted: float = _ADMITTED) -> list[Clause]:
        failing = [case.features for case in self.failing]
        passing = [case.features for case in self.passing]
        usual = [*failing, *passing][-40:] + [case.features for case in self._donors[-40:]]
        return Learner(self._needs(), failing, passing, usual).best(admitted)

    def probes(self, guess: list[Clause]) -> list[Case]:
        candidates = self._candidates(guess)
        misses = {case: _missed(guess, case) for case in candidates}
        untested = {need for need in self._needs() if all(need.holds(case.features) for case in self.failing)}

        def most_novel(cases: list[Case]) -> list[Case]:
            broken = {case: {need for need in untested if not need.holds(case.features)} for case in cases}
            return sorted(cases, key=lambda case: -sum(need.cost**-2 for need in broken[case]))[:1]

        chosen: list[Case] = []
        for need in guess:
            near = [case for case in candidates if misses[case] == [need]]
            ruled_out = [case.features for case in self.passing if _missed(guess, case) == [need]]
            # Another need may explain those passes just as well. A case that meets it tells the two apart.
            rivals = [other for other in untested if not any(map(other.holds, ruled_out))]
            telling = sorted(
                near, key=lambda case: -sum(other.cost**-2 for other in rivals if other.holds(case.features))
            )
            tried = {features.get(need.name) for features in ruled_out}
            fresh = [case for case in near if case.features.get(need.name) not in tried]
            if isinstance(need.need, dict):  # The size that is nearest to the bound.
                (bound,) = need.need.values()
                fresh = sorted(fresh, key=lambda case: abs(int(case.features.get(need.name, 0)) - bound))
            chosen += [*telling[:1], *(fresh[:1] or most_novel(near))]
        inside = [case for case in candidates if not misses[case]]
        # A large case may fail by another fault, or meet the true condition as well as a guess that is too wide.
        chosen += sorted(inside, key=lambda case: case.plan.work)[:_SMALLEST]
        for _ in range(_INSIDE):
            for case in most_novel(inside):
                chosen.append(case)
                inside.remove(case)
                untested = {need for need in untested if need.holds(case.features)}
        return list(dict.fromkeys(chosen))

    def _candidates(self, guess: list[Clause]) -> list[Case]:
        choices = self._choices
        domain = self._trials.domain
        case = self._case
        work = max(10**6, 8 * case.plan.work)
        fresh = [donor for _ in range(_DONORS) if (donor := self._donor())]
        self._donors += fresh
        # A case that the guess admits and that passes lies just past a border that the guess has yet to find.
        puzzling = [other for other in self.passing if all_hold(guess, other.features) and other.op == case.op]
        parents = [other for other in self.failing if other.op == case.op and other.kinds == case.kinds]
        bounds = Bounds(max_elements=max(Bounds.max_elements, 8 * case.plan.reference.elements), max_work=work)
        found = [other for donor in fresh for other in changed(case, geometry=donor.geometry)]
        found += simpler(choices.pick(parents), domain)
        if near := self._nearest_pass():
            found += further(near)
        for _ in range(_CANDIDATES_OF_STEPS if self._of_steps else _CANDIDATES):
            donors = puzzling if puzzling and choices.chance(30) else self._donors
            parent = choices.pick([case, *parents]) if choices.chance(80) else case
            mutator = Mutator(Sketch(choices, domain, bounds), donors)
            if variant := mutator.mutated(parent, Mutator.WITHIN):
                found.append(variant)
        return [
            other
            for other in dict.fromkeys(found)
            if other not in self._trials.outcomes and other.op == case.op and set(other.kinds) <= set(case.kinds)
            if other.plan.work <= work and not domain.excludes(other) and not self._is_blind(other)
        ]

    def _nearest_pass(self) -> Case | None:
        others = (other for other in self.passing if other.name != self._case.name)
        return min(others, key=lambda other: distance(other.features, self._case.features), default=None)

    def _donor(self) -> Case | None:
        """An unrelated case: of the same operator, or a graph of the same kinds of step."""
        case = self._case
        domain = self._trials.domain
        if not isinstance(case.geometry, Graph):
            return draw_case(self._choices, dataclasses.replace(domain, ops=[case.op], contexts=()), Bounds())
        swarm = [type(step) for step in case.geometry.all_steps if step.weight and not step.between_shards]
        sketch = Sketch(self._choices, domain & Domain(contexts=case.kinds), Bounds(max_steps=2 * len(swarm)))
        try:
            return graph.draw(sketch, swarm) if swarm else None
        except CaseError:
            return None

    def concluded(self, finding: Finding, settled: bool) -> Finding:
        guess = self.guess()
        case = self._case
        outcomes = self._trials.outcomes
        if narrower := self._without_passes(guess):
            guess = narrower
            settled = False
        failing = [other for other in self.failing if all_hold(guess, other.features)]
        admitted = sum(all_hold(guess, other.features) for other in self.passing)
        alone = {need: sum(_missed(guess, other) == [need] for other in self.passing) for need in guess}
        exact = settled and admitted + len(self.failing) - len(failing) <= len(failing) // 25
        exact = exact and all(alone[n] >= (1 if n.is_positive else 3) and self._is_sharp(n, guess) for n in guess)
        told = guess if exact else [need for need in guess if alone[need] and self._is_plausible(need)]
        # What was not shown to be needless still counts for matching.
        assumed: list[str] = []
        if self._of_steps:
            assumed += [name for name in STEP_FEATURES if name.startswith("has_") and name not in _IDLE]
            assumed += CONTEXTS
        if finding.shrunk != "fully":
            assumed += [*case.geometry.operator.corners, *CONTEXTS]
        shared = [Clause(name, True, 1) for name in assumed if all(other.features.get(name) for other in self.failing)]
        nearest = self._nearest_pass()
        rule = [*shared, *told] or self._ruling_out(nearest)
        regardless = tuple(
            word
            for word, (feature, related) in _REGARDLESS.items()
            if len({other.features.get(feature) for other in failing}) > 2 - (word != "dtype")
            and not admitted
            and not any(re.search(related, need.name) for need in guess)
        )
        # Without a trigger no cure can be tried, so the signature is all that keeps another fault apart.
        alike = [other for other in failing if all_hold(rule, other.features)] if rule or exact else [case]
        signatures = (
            outcomes[other].signature for other in alike if steps_of(other) <= steps_of(case) or self._of_steps
        )
        return dataclasses.replace(
            finding,
            rules=(self._condition(rule),),
            conditions=(self._condition(told),) if told or exact else (),
            variation=Variation(regardless, nearest, exact),
            signatures=tuple(filter(None, dict.fromkeys(signatures))),
        )

    def _without_passes(self, guess: list[Clause]) -> list[Clause]:
        """In place of a guess that several passing cases refute: one as short that none does, if it fits most failures.

        The wider one may straddle a second fault, which it would hide once the finding is accepted.
        """
        if sum(all_hold(guess, case.features) for case in self.passing) < 3:
            return []
        other = self.guess(admitted=LEFT_OUT * len(self.failing))
        refuted = any(all_hold(other, case.features) for case in self.passing)
        fitting = sum(all_hold(other, case.features) for case in self.failing)
        return other if not refuted and len(other) <= len(guess) and 2 * fitting >= len(self.failing) else []

    def _ruling_out(self, passing: Case | None) -> list[Clause]:
        """The likeliest need that a passing case misses. Without any, a rule takes in every fault of the operator."""
        missed = _missed(self._needs(), passing) if passing else []
        return sorted(missed, key=lambda need: (-sum(need.holds(c.features) for c in self.failing), need.cost))[:1]

    def _is_plausible(self, need: Clause) -> bool:
        """Where no needs explain everything, a guess takes in whatever happens to fit the cases that were tried."""
        extent, _, width = need.name.partition("_not_multiple_of_")
        if width and int(self._case.features[extent]) <= int(width):
            return False
        if isinstance(need.need, dict):
            return need.need.get("min", 0) > 1 and (
                need.name not in ("elements", "result_size") or need.need["min"] > 64
            )
        return len(need.need) == 1 if isinstance(need.need, list) else bool(need.need)

    def _is_sharp(self, need: Clause, guess: list[Clause]) -> bool:
        """Whether a bound has a passing case right beside it, where the domain has sizes so close."""
        if not isinstance(need.need, dict):
            return True
        (bound,) = need.need.values()
        step = max(self._trials.domain.multiple, bound // 100)
        gaps = [
            (abs(int(other.features.get(need.name, 0)) - bound), missed == [need])
            for other in self.passing
            if need in (missed := _missed(guess, other))
        ]
        # Another need may rule out the size beside the bound as well, as `k % 8` does the 8 below 9.
        return any(gap <= step for gap, _ in gaps) and any(gap <= 2 * step and alone for gap, alone in gaps)

    def _condition(self, needs: Sequence[Clause]) -> Condition:
        called = {} if self._of_steps else _called(self._case)
        return joined([*(Clause(name, value, 0) for name, value in called.items()), *needs])


def _called(case: Case) -> dict[str, Value]:
    return {name: case.features[name] for name in _NAMING if name in case.features}
