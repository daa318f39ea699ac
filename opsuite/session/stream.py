"""The cases of a fuzzing session.

Drawing is a hundred times cheaper than compiling, so each case is the most novel of several candidates.
Novelty depends only on the cases before it, so a seed fixes the stream. Steering, which also weighs
what became of those cases, is the one exception.
"""

import bisect
import collections
import itertools
from collections.abc import Callable, Iterator, Sequence

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.cases.domain import Domain
from opsuite.runner.outcome import Outcome
from opsuite.session.coverage import items_of
from opsuite.strategies.choices import Choices

Draw = Callable[[Choices], Case | None]

_CANDIDATES = 4
# After this many draws in a row with nothing new, the domain is taken to be used up.
_DRY_SPELL = 3000
_DAMPING = 0.03
_DETAILS = ("with_", "sharded_", "grad_", "vmap_", "jvp_", "constant_", "mixed_")
_EXTENTS = ("m", "k", "n", "in_features", "out_features", "output_size", "last_axis")
_REFUSAL_FEATURES = (
    "dtype",
    "result_dtype",
    "precision",
    "mixed_operands",
    "explicit_sharding",
    "grad",
    "jvp",
    "vmap",
    "rank",
)


class Steering:
    """Makes less likely what the backend keeps refusing, and faults that have been seen."""

    def __init__(self) -> None:
        self.seen: Sequence[Condition] = ()
        self._counts: dict[object, list[int]] = collections.defaultdict(lambda: [0, 0])

    def _keys(self, case: Case) -> list[object]:
        features = case.features
        facts = [(name, features[name]) for name in _REFUSAL_FEATURES if name in features]
        facts += [(name, True) for name in (*case.geometry.corners, *case.context.kinds) if features.get(name)]
        return [(case.op, *fact) for fact in facts] + [(case.op, case.dtype, case.result_dtype)]

    def add(self, case: Case, outcome: Outcome) -> None:
        for key in self._keys(case):
            self._counts[key][outcome.verdict in ("unsupported", "skipped")] += 1

    def weight(self, case: Case) -> float:
        """Never 0: a fault that is rare may hide behind one that is common."""
        counts = (self._counts[key] for key in self._keys(case))
        answered = min((1 + checked) / (1 + checked + refused) for checked, refused in counts)
        repeat = any(condition.holds(case.features) for condition in self.seen)
        return max(answered**2, _DAMPING) * (_DAMPING if repeat else 1)


def stream(draw: Draw, seed: int, domain: Domain, steering: Steering | None = None) -> Iterator[Case]:
    """Distinct cases."""
    seen: set[int] = set()
    counts: collections.Counter[object] = collections.Counter()
    drawn = (draw(Choices.seeded(seed, index)) for index in itertools.count())

    def candidates() -> Iterator[Case]:
        dry = 0
        for case in drawn:
            fresh = case is not None and _shape_of(case) not in seen and not domain.excludes(case)
            if case and fresh:
                yield case
            if (dry := 0 if fresh else dry + 1) > _DRY_SPELL:
                return

    # Candidates compete only within one operator, or the one with the most corners would always win.
    waiting: dict[str, list[Case]] = collections.defaultdict(list)
    for candidate in candidates():
        rivals = waiting[candidate.op]
        rivals.append(candidate)
        if len(rivals) < _CANDIDATES:
            continue
        scored = [(_novelty(case, counts) * (steering.weight(case) if steering else 1), case) for case in rivals]
        case = max(scored, key=lambda pair: pair[0])[1]
        rivals.clear()
        if _shape_of(case) not in seen:
            seen.add(_shape_of(case))
            counts.update([*items_of(case), *_facts(case)])
            yield case


def _shape_of(case: Case) -> int:
    """Cases that differ only in their data compile to the same program."""
    return hash((case.geometry, case.options, case.context))


def _facts(case: Case) -> list[object]:
    """Pairs of what a compiler may branch on: corners, types, details of the context, and how large each extent is."""
    features = case.features
    traits: list[object] = [corner for corner in case.geometry.corners if features.get(corner)]
    traits += [name for name in features if name.startswith(_DETAILS)]
    traits += [(name, _size_class(int(features[name]))) for name in _EXTENTS if name in features]
    traits += [case.dtype, (case.dtype, case.rhs_dtype, case.result_dtype), features.get("precision")]
    return [(case.op, *pair) for pair in itertools.combinations(traits, 2)]


def _size_class(extent: int) -> int:
    return bisect.bisect((2, 9, 33, 129), extent)


def _novelty(case: Case, counts: collections.Counter[object]) -> float:
    program = case.plan.reference
    # Nothing can be wrong in an empty result, and a large case costs many small ones.
    worth = (1.0 if program.output.type.size else 0.15) / (1 + program.work / 2e7 + len(case.plan.forward.nodes) / 12)
    unseen = sum(not counts[item] for item in items_of(case))
    # The mean, or the case with the most pairs would always win, and it is the slowest and the likeliest to mask.
    pairs = _facts(case)
    return worth * (unseen + 10 * sum(1 / (1 + counts[pair]) for pair in pairs) / len(pairs) ** 0.75) ** 0.5
