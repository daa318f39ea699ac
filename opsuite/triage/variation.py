"""States when a fault shows, from the cases around it that fail and those that pass."""

import dataclasses
import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition, Need, meets
from opsuite.cases.domain import Domain
from opsuite.ops.base import CONTEXTS, Features
from opsuite.program.records import changed
from opsuite.runner.outcome import Outcome
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.choices import Choices
from opsuite.strategies.drawing import draw_case
from opsuite.triage.neighbourhood import further, is_identity, simpler, wandered
from opsuite.triage.trials import Trials

_WALKERS, _STEPS = 4, 3
_ATTEMPTS, _PROBES = 4, 8
_VAGUE = ("elements", "terms", "result_size", "unit_axis", "any_empty", "devices", "even_kernel", "ragged_tile")
# What may be said to make no difference: the feature that must have varied, and those that would contradict it.
_REPORTED = {
    "dtype": ("dtype", "dtype|uses_|mixed_"),
    "layout": ("axis_order", "axis_order|channels_last|layout"),
    "rank": ("rank", "rank|spatial_axes"),
}
# The features that mean the same whichever operator, and whichever of its arrays, the context is on.
_OPERATOR_FREE = "|".join(
    [
        *CONTEXTS,
        "with_.*|uses_.*|.*_pad|uneven_split|explicit_sharding|mesh_2d|any_empty|grad|jvp|vmap|scan|eager|constant|clamped_start",
    ]
)


def distance(a: Features, b: Features) -> float:
    """How many features differ; two sizes count by their ratio."""

    def gap(x: Any, y: Any) -> float:
        return abs(math.log2((1 + x) / (1 + y))) if type(x) is type(y) is int else x != y

    return sum(gap(a.get(name), b.get(name)) for name in a.keys() | b.keys() if "_not_multiple_of_" not in name)


def vary(
    case: Case, outcome: Outcome, trials: Trials, avoid: Callable[[Case], bool] = lambda _: False
) -> tuple[Condition, dict[str, Any]]:
    """The condition of a shrunk case, and what else `Finding.variation` holds."""
    plainer = [other for other in simpler(case, trials.domain) if not avoid(other)]
    near = [*plainer, *further(case, trials.domain)]
    list(trials.each(near, width=4 * len(trials.pool)))
    _grow(case, outcome, trials)
    free = is_identity(case) and bool(case.context.neighbours or case.context.sharding)
    suspects = [other for other, result in trials.outcomes.items() if result.same_symptom(outcome) and not avoid(other)]
    suspects = [other for other in suspects if other.op == case.op or free]
    for attempt in range(_ATTEMPTS):
        # Another context may hide a fault that is there, so only passes in this one, or next to it, count.
        comparable = (other for other in trials.outcomes if other in near or other.context == case.context)
        passing = [o for o in comparable if o.op == case.op and _tells(o, trials.outcomes[o], outcome)]
        failing = _one_fault(case, suspects, passing)
        needs, unexplained = _cover(case.op, failing, [other.features for other in passing], free)
        probes = _probes(case, Condition(needs), trials) if attempt < _ATTEMPTS - 1 else []
        results = dict(trials.each(probes, width=_PROBES))
        if attempt < _ATTEMPTS - 2:  # What the last probes would widen could not be tried again.
            suspects += [
                probe for probe, result in results.items() if result.same_symptom(outcome) and not avoid(probe)
            ]
        if all(Condition(needs).holds(probe.features) == result.failed for probe, result in results.items()):
            break
    if any(other not in trials.outcomes or trials.outcomes[other].summary == "out of time" for other in plainer):
        # What was not shown to be needless still counts.
        untested = (name for name in (*case.geometry.corners, *CONTEXTS) if all(f.get(name) for f in failing))
        needs = dict.fromkeys(untested, True) | needs
    regardless = [
        word
        for word, (feature, related) in _REPORTED.items()
        if len({features.get(feature) for features in failing}) > 1 and not any(re.search(related, n) for n in needs)
    ]
    nearest = min(passing, key=lambda other: distance(other.features, case.features), default=None)
    variation = {"regardless": regardless, "nearest_pass": nearest and nearest.to_json(), "exact": not unexplained}
    return Condition(needs if free else {"op": case.op, **needs}), variation


def _one_fault(case: Case, suspects: Sequence[Case], passing: Sequence[Case]) -> list[Features]:
    """The failing cases that one condition can serve. The others may well have hit another fault."""
    failing, passes = [case.features], [other.features for other in passing]

    def unexplained(group: list[Features]) -> int:
        needs = [(name, need) for name, need, rank in _shared_needs(group, passes) if rank < 4 or name not in _VAGUE]
        return sum(all(meets(need, features.get(name, False)) for name, need in needs) for features in passes)

    least = unexplained(failing)
    if unexplained(everything := [*failing, *(suspect.features for suspect in suspects)]) <= least:
        return everything
    for suspect in sorted(suspects, key=lambda suspect: distance(suspect.features, case.features)):
        if unexplained([*failing, suspect.features]) <= least:
            failing.append(suspect.features)
    return failing


def _probes(case: Case, condition: Condition, trials: Trials) -> list[Case]:
    """Unrelated geometries that put a condition to the test: some meet it, and some miss it by one need."""
    by_misses: dict[int, list[Case]] = {0: [], 1: []}
    for other in _ordinary(case.op) if not is_identity(case) and trials.seconds_left else ():
        for probe in changed(case, geometry=other.geometry):
            misses = sum(not meets(need, probe.features.get(name, False)) for name, need in condition.needs.items())
            usable = probe.plan.reference.output.type.size and probe.plan.reference.work < 10**6
            if misses < 2 and usable and probe not in trials.outcomes and not trials.domain.excludes(probe):
                by_misses[misses].append(probe)
        if len(by_misses[0]) >= _PROBES:
            break
    return by_misses[0] + by_misses[1][: _PROBES // 2]


def _tells(case: Case, result: Outcome | None, fault: Outcome) -> bool:
    """Whether a pass speaks against the fault. An empty result passes anyway, and bool hides most sums."""
    blind = not case.plan.reference.output.type.size or case.plan.reference.output.type.dtype == "bool"
    return result is not None and result.passed and not (blind and fault.verdict == "wrong")


def _grow(case: Case, outcome: Outcome, trials: Trials) -> None:
    """Wanders through failing cases away from the smallest, much of which is true only by accident."""
    choices = Choices.seeded(case.id)
    walkers = [case] * _WALKERS
    for _ in range(_STEPS):
        steps = [wandered(walker, trials.domain, choices) for walker in walkers]
        results = dict(trials.each(steps, width=len(steps)))
        walkers = [
            new if new in results and results[new].same_symptom(outcome) else old for old, new in zip(walkers, steps)
        ]


@dataclasses.dataclass(frozen=True)
class _Atom:
    name: str
    need: Need
    rank: int
    """A lower one says more about a cause, and is tried first."""
    ruled_out: frozenset[int]
    cost: float


def _shared_needs(failing: Sequence[Features], passing: Sequence[Features]) -> Iterator[tuple[str, Need, int]]:
    """Each need that every failing case meets, and its rank."""
    for name in sorted({name for features in (*failing, *passing) for name in features} - {"op"}):
        values = [features.get(name, False) for features in failing]
        vague = 3 if name in _VAGUE or name.startswith("uses_") else 0
        if "_not_multiple_of_" in name:
            extent, _, width = name.partition("_not_multiple_of_")
            if len(set(values)) == 1:  # Below a width, no size is a multiple of it.
                yield name, bool(values[0]), 1 if 2 * int(failing[0][extent]) > int(width) else 3
        elif all(type(value) is int for value in values):
            yield name, {"min": int(min(values))}, vague or (0 if int(min(values)) > 4 else 1)
            yield name, {"max": int(max(values))}, 4
        elif all(value is False for value in values):
            yield name, False, vague or 2
        elif all(value is not False for value in values):
            if all(isinstance(value, str) for value in values):
                yield name, sorted(set(values)), vague
            yield name, True, vague or (1 if name in CONTEXTS else 0)


def _cover(
    op: str, failing: Sequence[Features], passing: Sequence[Features], free: bool
) -> tuple[dict[str, Need], int]:
    """The most general needs that rule out the passing cases, and how many of those none rules out."""
    ordinary, atoms = [case.features for case in _ordinary(op)[:100]], []
    for name, need, rank in _shared_needs(failing, passing):
        if not free or re.fullmatch(_OPERATOR_FREE, name):
            ruled_out = frozenset(i for i, features in enumerate(passing) if not meets(need, features.get(name, False)))
            share = (1 + sum(meets(need, features.get(name, False)) for features in ordinary)) / (1 + len(ordinary))
            atoms.append(_Atom(name, need, rank, ruled_out, 0.5 - math.log(share)))
    left: frozenset[int] = frozenset(range(len(passing)))
    chosen: list[_Atom] = []
    while useful := [atom for atom in atoms if atom.ruled_out & left]:
        chosen.append(min(useful, key=lambda atom: (atom.rank, atom.cost / len(atom.ruled_out & left))))
        left -= chosen[-1].ruled_out
    for atom in sorted(chosen, key=lambda atom: -atom.cost):  # A later choice may have made an earlier one idle.
        others = (other.ruled_out for other in chosen if other is not atom and other.rank <= max(atom.rank, 1))
        if atom.ruled_out <= frozenset().union(*others):
            chosen.remove(atom)
    if len(left) > 1:  # The true condition is one that features cannot say, so the far-fetched needs are accidents.
        chosen = [atom for atom in chosen if atom.rank < 2]
    needs: dict[str, Need] = {}
    for atom in chosen:
        earlier = needs.get(atom.name)
        needs[atom.name] = (
            earlier | atom.need if isinstance(earlier, dict) and isinstance(atom.need, dict) else atom.need
        )
    return needs, len(left)


@functools.cache
def _ordinary(op: str) -> list[Case]:
    """Shows how general a need is. Most are bare, which is several times quicker to draw."""
    domains = [Domain(ops=[op])] * 80 + [Domain(ops=[op], contexts=())] * 320
    return [case for i, domain in enumerate(domains) if (case := draw_case(Choices.seeded(op, i), domain, Bounds()))]
