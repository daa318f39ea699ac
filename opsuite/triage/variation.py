"""States when a fault shows, from the cases around it that fail and those that pass."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition, Need, meets
from opsuite.cases.domain import Domain
from opsuite.ops.base import CONTEXTS, Features
from opsuite.runner.outcome import Outcome
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.choices import Choices
from opsuite.strategies.drawing import draw_case
from opsuite.triage.neighbourhood import further, is_identity, simpler
from opsuite.triage.trials import Trials

_REPORTED = {"dtype": "dtype", "axis_order": "layout", "rank": "rank"}
# The features that mean the same whichever operator, and whichever of its arrays, the context is on.
_OPERATOR_FREE = ("with_", "uses_", *CONTEXTS, "uneven_split", "explicit_sharding", "mesh_2d", "devices", "any_empty")
_OPERATOR_FREE_TOO = ("negative_pad", "interior_pad", "grad", "jvp", "vmap", "derivative", "eager", "constant")


def distance(a: Features, b: Features) -> int:
    return sum(a.get(name) != b.get(name) for name in a.keys() | b.keys() if "_not_multiple_of_" not in name)


def vary(case: Case, outcome: Outcome, trials: Trials) -> tuple[Condition, dict[str, Any]]:
    """The condition of a shrunk case, and what else `Finding.variation` holds."""
    plainer = simpler(case, trials.domain)
    near = [*plainer, *further(case, trials.domain)]
    list(trials.each(near, width=4 * len(trials.pool)))
    alike = [c for c, result in trials.outcomes.items() if result.same_symptom(outcome)]
    failing = [c.features for c in (case, *alike) if c.op == case.op or is_identity(case)]
    # An empty result passes whatever the fault.
    passing = [c for c in near if c in trials.outcomes and trials.outcomes[c].passed and c.op == case.op]
    passing = [c for c in passing if c.plan.reference.output.type.size or outcome.verdict != "wrong"]
    free = is_identity(case) and bool(case.context.neighbours or case.context.sharding)
    needs, unexplained = _cover(case.op, failing, [c.features for c in passing], free)
    if any(c not in trials.outcomes or trials.outcomes[c].summary == "out of time" for c in plainer):
        # What was not shown to be needless still counts.
        needs = dict.fromkeys(_boolean_needs(case, failing), True) | needs
    needs = ({} if free else {"op": case.op}) | needs
    regardless = [
        word
        for name, word in _REPORTED.items()
        if len({features.get(name) for features in failing}) > 1
        and not any(
            c.features.get(name) != case.features.get(name) and Condition(needs).holds(c.features) for c in passing
        )
        and not any(name in need or (name == "dtype" and need.startswith(("uses_", "mixed_"))) for need in needs)
        and not (name == "axis_order" and needs.keys() & {"channels_last", "unusual_layout"})
        and not (name == "rank" and needs.keys() & {"spatial_axes", "no_spatial_axes", "four_spatial_axes"})
    ]
    nearest = min(
        (c for c in passing if not trials.outcomes[c].weak),
        key=lambda c: distance(c.features, case.features),
        default=None,
    )
    return Condition(needs), {
        "regardless": regardless,
        "nearest_pass": nearest and nearest.to_json(),
        "exact": not unexplained,
    }


def _boolean_needs(case: Case, failing: Sequence[Features]) -> list[str]:
    return [name for name in (*case.geometry.corners, *CONTEXTS) if all(features.get(name) for features in failing)]


def _atoms(failing: Sequence[Features], passing: Sequence[Features]) -> Iterator[tuple[str, Need, float]]:
    """Each need that every failing case meets, with a penalty for those that say little about a cause."""
    for name in sorted({name for features in (*failing, *passing) for name in features} - {"op"}):
        values = [features.get(name, False) for features in failing]
        vague = (
            1.0
            if name in ("elements", "terms", "result_size", "unit_axis", *CONTEXTS) or name.startswith("uses_")
            else 0.0
        )
        if all(type(value) is int for value in values):
            yield name, {"min": int(min(values))}, 0.4 + vague
            yield name, {"max": int(max(values))}, 2.5 + vague
        elif all(value is False for value in values):
            yield name, False, 1.5 + vague
        elif False not in values:
            if all(isinstance(value, str) for value in values):
                yield name, sorted(set(values)), 0.2
            yield name, True, vague


def _cover(
    op: str, failing: Sequence[Features], passing: Sequence[Features], free: bool
) -> tuple[dict[str, Need], int]:
    """The most general needs that rule out the passing cases, and how many of those none rules out."""
    ordinary, atoms = _ordinary_features(op), []
    for name, need, penalty in _atoms(failing, passing):
        if not free or name in _OPERATOR_FREE_TOO or name.startswith(_OPERATOR_FREE):
            ruled_out = {i for i, features in enumerate(passing) if not meets(need, features.get(name, False))}
            share = (1 + sum(meets(need, features.get(name, False)) for features in ordinary)) / (1 + len(ordinary))
            atoms.append((name, need, ruled_out, 0.5 + penalty - 0.5 * math.log(share)))
    left, chosen = set(range(len(passing))), []
    while atoms and (best := max(atoms, key=lambda atom: len(atom[2] & left) / atom[3]))[2] & left:
        chosen.append(best)
        left -= best[2]
    needs: dict[str, Need] = {}
    for atom in sorted(chosen, key=lambda atom: -atom[3]):  # A later choice may have made an earlier one idle.
        if atom[2] <= set().union(*(other[2] for other in chosen if other is not atom)):
            chosen.remove(atom)
    for name, need, _, _ in chosen:
        earlier = needs.get(name)
        needs[name] = earlier | need if isinstance(earlier, dict) and isinstance(need, dict) else need
    return needs, len(left)


@functools.cache
def _ordinary_features(op: str) -> list[Features]:
    """Shows how general a need is."""
    domain, bounds = Domain(ops=[op]), Bounds()
    return [case.features for i in range(150) if (case := draw_case(Choices.seeded("ordinary", i), domain, bounds))]
