"""The cases of a fuzzing session.

Drawing is a hundred times cheaper than compiling, so each case is the most novel of several candidates.
Novelty depends only on the cases before it, so a seed fixes the stream. Steering, which also weighs
what became of those cases, is the one exception.
"""

import bisect
import collections
import itertools
from collections.abc import Callable, Iterator

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.program.choices import Choices
from opsuite.session.coverage import items_of
from opsuite.session.steering import Steering

Draw = Callable[[Choices], Case | None]

# After this many draws in a row with nothing new, the domain is taken to be used up.
_DRY_SPELL = 3000
# What is unwanted loses to any rival that is not, and still runs where it has none.
_UNWANTED = 0.001
# A result that is empty or all zeros can show a crash or unwritten memory, and little else.
_ZERO_SHARE = 0.03
_DETAILS = ("with_", "sharded_", "grad_", "vmap_", "jvp_", "scan_", "constant_", "mixed_")
_EXTENTS = ("m", "k", "n", "in_features", "out_features", "output_size", "last_axis")


def stream(draw: Draw, seed: int, domain: Domain, steering: Steering | None = None, rivals: int = 4) -> Iterator[Case]:
    """Distinct cases, each the best of so many `rivals`."""
    seen: set[str] = set()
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

    def score(case: Case) -> float:
        return _novelty(case, counts) * (_UNWANTED if steering and steering.shuns(case) else 1)

    # Candidates compete only within one operator, or the one with the most corners would always win.
    waiting: dict[str, list[Case]] = collections.defaultdict(list)
    for candidate in candidates():
        waiting[candidate.op].append(candidate)
        if len(waiting[candidate.op]) < rivals:
            continue
        case = max(waiting.pop(candidate.op), key=score)
        if _shape_of(case) not in seen:
            seen.add(_shape_of(case))
            counts.update(
                ["cases", *["zero"] * case.plan.reference.is_trivially_zero, *items_of(case), *feature_pairs(case)]
            )
            yield case


def _shape_of(case: Case) -> str:
    """Cases that differ only in their data compile to the same program."""
    return case.id_without("seed")


def feature_pairs(case: Case) -> list[object]:
    """Pairs of what a compiler may branch on: corners, types, details of the context, and how large each extent is."""
    features = case.features
    traits: list[object] = [*case.corners, *case.geometry.traits()]
    traits += [name for name in features if name.startswith(_DETAILS)]
    traits += [(name, _size_class(int(features[name]))) for name in _EXTENTS if name in features]
    traits += [case.dtype, (case.dtype, case.rhs_dtype, case.result_dtype), features.get("precision")]
    return [(case.op, *pair) for pair in itertools.combinations(traits, 2)]


def _size_class(extent: int) -> int:
    return bisect.bisect((2, 9, 33, 129), extent)


def _novelty(case: Case, counts: collections.Counter[object]) -> float:
    program = case.plan.reference
    # A large case costs many small ones.
    worth = 1 / (1 + program.work / 2e7 + len(case.plan.forward.nodes) / 12)
    if counts["zero"] >= _ZERO_SHARE * counts["cases"] and program.is_trivially_zero:
        worth *= _UNWANTED
    unseen = sum(not counts[item] for item in items_of(case))
    # The mean, or the case with the most pairs would always win, and it is the slowest and the likeliest to mask.
    pairs = feature_pairs(case)
    return worth * (unseen + 10 * sum(1 / (1 + counts[pair]) for pair in pairs) / len(pairs) ** 0.75) ** 0.5
