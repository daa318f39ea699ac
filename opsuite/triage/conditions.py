"""Works out when a fault shows, by experiment.

The guess is the simplest set of needs that tells the failing variants of a case from the passing ones. Each round puts
it to cases that it has not seen: some that meet it and are as unlike the failures so far as can be, and some that miss
just one need. It is exact once several rounds in a row go as it foretold.
"""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition, Need, meets
from opsuite.cases.domain import Domain
from opsuite.cases.features import STEP_FEATURES
from opsuite.database.finding import Finding, Variation
from opsuite.errors import CaseError
from opsuite.ops.base import CONTEXTS
from opsuite.ops.graph.geometry import Graph
from opsuite.program.choices import Choices
from opsuite.program.features import Features
from opsuite.program.records import changed
from opsuite.search.neighbourhood import distance, further, is_identity, mutated, simpler
from opsuite.strategies import graph
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.drawing import draw_case
from opsuite.strategies.sketch import Sketch
from opsuite.triage.identity import steps_of
from opsuite.triage.trials import IsSame, Trials

_ROUNDS, _CALM_ROUNDS = 20, 4
_CANDIDATES, _DONORS, _INSIDE = 120, 12, 5
# In the units of `_cost`: what a passing case that the guess admits, and a failing one that it leaves out, count.
_ADMITTED, _LEFT_OUT = 2.0, 3.0
_VAGUE = r"elements|terms|result_size|unit_axis|any_empty|devices|even_kernel|ragged_tile|skinny|wide_channels|uses_.*"
_IDLE = {"op", "compiler_setting", "has_constant", "has_identity"}
# What means the same in a graph as around any operator.
_OF_ANY_PROGRAM = (
    r"uses_.*|uneven_split|explicit_sharding|mesh_2d|any_empty|grad|jvp|vmap|scan|eager|clamped_start|.*layout"
    r"|setting_.*"
)
# What may be said to make no difference: the feature that must have varied, and those that would contradict it.
_REGARDLESS = {
    "dtype": ("dtype", "dtype|uses_|mixed_"),
    "layout": ("axis_order", "axis_order|channels_last|layout"),
    "rank": ("rank", "rank|spatial_axes"),
}


@dataclasses.dataclass(frozen=True, eq=False)
class _Need:
    name: str
    need: Need
    cost: float
    """How unlikely a cause it is."""

    def holds(self, features: Features) -> bool:
        return meets(self.need, features.get(self.name, False))


def investigate(finding: Finding, trials: Trials, is_same: IsSame) -> Finding:
    """The finding, whose case is the smallest, with its rule, its condition and its signatures."""
    study, calm = _Study(finding.case, finding.original or finding.case, trials, is_same), 0
    for _ in range(_ROUNDS):
        guess = study.guess()
        probes = study.probes(guess) if trials.seconds_left else []
        results = list(trials.each(probes, width=len(probes)))
        if not results or any(outcome.out_of_time for _, outcome in results):
            break
        study.take_in()
        told = [case for case, _ in results if case in study.failing or case in study.passing]
        calm = calm + 1 if all((case in study.failing) == _holds(guess, case.features) for case in told) else 0
        if calm == _CALM_ROUNDS:
            break
    study.take_in()
    return study.concluded(finding, calm == _CALM_ROUNDS)


def _holds(needs: Sequence[_Need], features: Features) -> bool:
    return all(need.holds(features) for need in needs)


def _missed(needs: Sequence[_Need], case: Case) -> list[_Need]:
    return [need for need in needs if not need.holds(case.features)]


class _Study:
    def __init__(self, case: Case, original: Case, trials: Trials, is_same: IsSame):
        self._case, self._original, self._trials, self._is_same = case, original, trials, is_same
        self._choices, self._seen = Choices.seeded(case.id), {case}
        self._of_steps = isinstance(case.geometry, Graph) or (is_identity(case) and steps_of(case) > 1)
        """Whether the fault is in the steps, and not in an operator."""
        self._donors: list[Case] = []
        self.failing, self.passing = [case], list[Case]()
        self.take_in()

    def take_in(self) -> None:
        for case, outcome in list(self._trials.outcomes.items()):
            if case in self._seen or not (case.op == self._case.op or self._of_steps):
                continue
            self._seen.add(case)
            if outcome.failed and self._is_same(self._case, case, outcome):
                self.failing.append(case)
            # Another context may hide a fault that is there.
            elif outcome.passed and set(case.kinds) <= set(self._case.kinds) and not self._is_blind(case):
                self.passing.append(case)

    def _is_blind(self, case: Case) -> bool:
        """Whether a wrong result could hardly show: an empty one passes anyway, and bool hides most sums."""
        own, program = self._case.plan.reference, case.plan.reference
        hidden = (
            program.is_trivially_zero
            and not own.is_trivially_zero
            or program.output.type.dtype == "bool" != own.output.type.dtype
        )
        return hidden and self._trials.outcomes[self._case].verdict == "wrong"

    def _needs(self) -> list[_Need]:
        """Those that the smallest case meets."""
        names = {name for case in (*self.failing, *self.passing) for name in case.features} - _IDLE
        found = []
        for name in sorted(names):
            of_step = name in STEP_FEATURES and name not in self._case.geometry.features()
            if self._of_steps and (
                name in (*STEP_FEATURES, *CONTEXTS, "longest_axis") or re.fullmatch(_OF_ANY_PROGRAM, name)
            ):
                found += [need for need in self._needs_on(name) if _is_positive(need) and self._is_telling(need)]
            elif not self._of_steps and not of_step:
                found += self._needs_on(name)
        return found

    def _is_telling(self, need: _Need) -> bool:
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

    def _needs_on(self, name: str) -> Iterator[_Need]:
        own, values = self._case.features.get(name, False), [case.features.get(name, False) for case in self.failing]
        cost = 1 + 0.5 * bool(re.fullmatch(_VAGUE, name)) + 0.2 * (name in CONTEXTS or "_not_multiple_" in name)
        cost += 0.3 * (self._of_steps and name in STEP_FEATURES and not name.startswith("has_"))
        if type(own) is int:
            sizes = sorted({value for value in values if type(value) is int})
            yield from (_Need(name, {"min": size}, cost + 0.1) for size in sizes[:3] if 0 < size <= own)
            yield from (_Need(name, {"max": size}, cost + 1.4) for size in sizes[-2:] if size >= own)
        elif isinstance(own, str):
            names = sorted({value for value in values if isinstance(value, str)})
            cost += 0.2 * (name != "dtype_family")
            yield from (_Need(name, [own], cost), _Need(name, True, cost - 0.1))
            yield from [_Need(name, names, cost + 0.5 * len(names))] * (len(names) > 1)
        else:
            yield _Need(name, own, cost if own else cost + 1.4)

    def guess(self, admitted: float = _ADMITTED) -> list[_Need]:
        """The needs with the least cost, as far as adding, dropping or swapping one can tell."""
        cases = [*self.failing, *self.passing]
        failing, everything = (1 << len(self.failing)) - 1, (1 << len(cases)) - 1
        met = {need: sum(need.holds(case.features) << i for i, case in enumerate(cases)) for need in self._needs()}
        useful = [need for need, mask in met.items() if mask | failing != everything]
        # Of two needs that explain as much, the one that more cases meet is the easier to refute.
        known = [case.features for case in (*cases[-40:], *self._donors[-40:])]
        costs = {need: need.cost - 0.2 * sum(map(need.holds, known)) / len(known) for need in useful}

        def cost(needs: Sequence[_Need]) -> float:
            mask = everything
            for need in needs:
                mask &= met[need]
            errors = admitted * (mask & ~failing).bit_count() + _LEFT_OUT * (failing & ~mask).bit_count()
            return errors + sum(costs[need] for need in needs)

        def improved(needs: list[_Need]) -> list[_Need]:
            rests = [[n for n in needs if n not in gone] for k in range(3) for gone in itertools.combinations(needs, k)]
            best = min([*rests, *([*rest, need] for rest in rests for need in useful)], key=cost)
            return improved(best) if cost(best) < cost(needs) - 1e-9 else needs

        # Needs that rule out no failing case make a second start, from which no wrong turn has to be undone.
        strict, useful = useful, [need for need in useful if met[need] & failing == failing]
        start, useful = improved([]), strict
        return min(improved(start), improved([]), key=cost)

    def probes(self, guess: list[_Need]) -> list[Case]:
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
        for _ in range(_INSIDE):
            for case in most_novel(inside):
                chosen.append(case)
                inside.remove(case)
                untested = {need for need in untested if need.holds(case.features)}
        return list(dict.fromkeys(chosen))

    def _candidates(self, guess: list[_Need]) -> list[Case]:
        choices, domain, case = self._choices, self._trials.domain, self._case
        fresh = [donor for _ in range(_DONORS) if (donor := self._donor())]
        self._donors += fresh
        # A case that the guess admits and that passes lies just past a border that the guess has yet to find.
        puzzling = [other for other in self.passing if _holds(guess, other.features) and other.op == case.op]
        parents = [other for other in self.failing if other.op == case.op and other.kinds == case.kinds]
        found = [other for donor in fresh for other in changed(case, geometry=donor.geometry)]
        found += [*simpler(choices.pick(parents), domain), *further(choices.pick(parents))]
        for _ in range(_CANDIDATES // (4 if self._of_steps else 1)):
            donor = choices.pick(puzzling if puzzling and choices.chance(30) else self._donors or [case])
            found.append(mutated(choices.pick([case, *parents] if choices.chance(80) else [case]), donor, choices))
        work = max(10**6, 8 * case.plan.reference.work)
        return [
            other
            for other in dict.fromkeys(found)
            if other not in self._trials.outcomes and other.op == case.op and set(other.kinds) <= set(case.kinds)
            if other.plan.reference.work <= work and not domain.excludes(other) and not self._is_blind(other)
        ]

    def _donor(self) -> Case | None:
        """An unrelated case: of the same operator, or a graph of the same kinds of step."""
        case, domain = self._case, self._trials.domain
        if not isinstance(case.geometry, Graph):
            return draw_case(self._choices, dataclasses.replace(domain, ops=[case.op], contexts=()), Bounds())
        swarm = [type(step) for step in case.geometry.all_steps if step.weight and not step.between_shards]
        sketch = Sketch(self._choices, domain & Domain(contexts=case.kinds), Bounds(max_steps=2 * len(swarm)))
        try:
            return graph.draw(sketch, swarm) if swarm else None
        except CaseError:
            return None

    def concluded(self, finding: Finding, settled: bool) -> Finding:
        guess, case, outcomes = self.guess(), self._case, self._trials.outcomes
        if narrower := self._without_passes(guess):
            guess, settled = narrower, False
        failing = [other for other in self.failing if _holds(guess, other.features)]
        admitted = sum(_holds(guess, other.features) for other in self.passing)
        alone = {need: sum(_missed(guess, other) == [need] for other in self.passing) for need in guess}
        exact = settled and admitted + len(self.failing) - len(failing) <= len(failing) // 25
        exact = exact and all(alone[n] >= (1 if _is_positive(n) else 3) and self._is_sharp(n, guess) for n in guess)
        told = guess if exact else [need for need in guess if alone[need] and self._is_plausible(need)]
        # What was not shown to be needless still counts for matching.
        assumed = [
            *(name for name in STEP_FEATURES if name.startswith("has_") and name not in _IDLE),
            *CONTEXTS,
        ] * self._of_steps
        assumed += [*case.geometry.operator.corners, *CONTEXTS] * (finding.shrunk != "fully")
        shared = [_Need(name, True, 1) for name in assumed if all(other.features.get(name) for other in self.failing)]
        nearest = min(
            (other for other in self.passing if other.name != case.name),
            key=lambda other: distance(other.features, case.features),
            default=None,
        )
        rule = [*shared, *told] or self._ruling_out(nearest)
        regardless = tuple(
            word
            for word, (feature, related) in _REGARDLESS.items()
            if len({other.features.get(feature) for other in failing}) > 2 - (word != "dtype")
            and not admitted
            and not any(re.search(related, need.name) for need in guess)
        )
        # Without a trigger no cure can be tried, so the signature is all that keeps another fault apart.
        alike = [other for other in failing if _holds(rule, other.features)] if rule or exact else [case]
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

    def _without_passes(self, guess: list[_Need]) -> list[_Need]:
        """In place of a guess that several passing cases refute: one as short that none does, if it fits most failures.

        The wider one may straddle a second fault, which it would hide once the finding is accepted.
        """
        if sum(_holds(guess, case.features) for case in self.passing) < 3:
            return []
        other = self.guess(admitted=_LEFT_OUT * len(self.failing))
        refuted = any(_holds(other, case.features) for case in self.passing)
        fitting = sum(_holds(other, case.features) for case in self.failing)
        return other if not refuted and len(other) <= len(guess) and 2 * fitting >= len(self.failing) else []

    def _ruling_out(self, passing: Case | None) -> list[_Need]:
        """The likeliest need that a passing case misses. Without any, a rule takes in every fault of the operator."""
        missed = _missed(self._needs(), passing) if passing else []
        return sorted(missed, key=lambda need: (-sum(need.holds(c.features) for c in self.failing), need.cost))[:1]

    def _is_plausible(self, need: _Need) -> bool:
        """Where no needs explain everything, a guess takes in whatever happens to fit the cases that were tried."""
        extent, _, width = need.name.partition("_not_multiple_of_")
        if width and int(self._case.features[extent]) <= int(width):
            return False
        if isinstance(need.need, dict):
            return need.need.get("min", 0) > 1 and (
                need.name not in ("elements", "result_size") or need.need["min"] > 64
            )
        return len(need.need) == 1 if isinstance(need.need, list) else bool(need.need)

    def _is_sharp(self, need: _Need, guess: list[_Need]) -> bool:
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

    def _condition(self, needs: Sequence[_Need]) -> Condition:
        joined: dict[str, Need] = {} if self._of_steps else {"op": self._case.op}
        for need in needs:
            earlier = joined.get(need.name)
            both = isinstance(earlier, dict) and isinstance(need.need, dict)
            joined[need.name] = earlier | need.need if both else need.need  # type: ignore[operator]
        return Condition(joined)


def _is_positive(need: _Need) -> bool:
    """Whether it asks for something to be there, so that it still holds of a larger program."""
    return need.need is not False and not (isinstance(need.need, dict) and "max" in need.need)
