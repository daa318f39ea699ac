"""Makes a kind of case as unlikely as it has been to waste a compile, on a refusal or on a failure."""

import collections
import random
from collections.abc import Sequence

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.program.features import Features
from opsuite.runner.outcome import Outcome

# Never 0: a fault that is rare may hide behind one that is common.
_LEAST_CHANCE = 0.03
_REMEMBERED = 2000
_TELLING = ("dtype", "result_dtype", "precision", "mixed_operands", "explicit_sharding", "grad", "jvp", "vmap", "rank")


class Steering:
    def __init__(self) -> None:
        # How many cases were of use, and how many were wasted.
        self._by_trait: dict[object, list[int]] = collections.defaultdict(lambda: [0, 0])
        self._by_condition: list[tuple[Condition, list[int]]] = []
        self._recent: collections.deque[tuple[Features, bool]] = collections.deque(maxlen=_REMEMBERED)
        self._random = random.Random(0)

    def watch(self, conditions: Sequence[Condition]) -> None:
        """Takes the rules of the faults seen so far. A broad one, under which most cases pass, holds few back."""
        for condition in conditions[len(self._by_condition) :]:
            wasted = [was_wasted for features, was_wasted in self._recent if condition.holds(features)]
            self._by_condition.append((condition, [wasted.count(False), wasted.count(True)]))

    def add(self, case: Case, outcome: Outcome) -> None:
        self._recent.append((case.features, not outcome.passed))
        for counts in self._counts(case):
            counts[not outcome.passed] += 1

    def shuns(self, case: Case) -> bool:
        share = min((1 + useful) / (1 + useful + wasted) for useful, wasted in self._counts(case))
        return self._random.random() > max(share**2, _LEAST_CHANCE)

    def _counts(self, case: Case) -> list[list[int]]:
        features = case.features
        traits: list[object] = [(name, features[name]) for name in _TELLING if name in features]
        traits += [*case.corners, *case.geometry.traits(), *(kind for kind in case.kinds if features.get(kind))]
        traits += [(case.dtype, case.result_dtype), (features["dtype_family"], features.get("mixed_result"))]
        watched = [counts for condition, counts in self._by_condition if condition.holds(features)]
        return [self._by_trait[case.op, trait] for trait in traits] + watched
