"""Draws fewer of the kinds of case that have mostly been refused or have failed, since those teach little more."""

import collections
import dataclasses
import random
from collections.abc import Sequence

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.program.features import Features
from opsuite.results.outcome import Outcome

# Never 0: a fault that is rare may hide behind one that is common.
_LEAST_CHANCE = 0.03
_REMEMBERED = 2000
_TELLING = ("dtype", "result_dtype", "precision", "mixed_operands", "explicit_sharding", "grad", "jvp", "vmap", "rank")


@dataclasses.dataclass
class _Record:
    """Of the cases of one kind."""

    cases: int = 0
    passes: int = 0

    @property
    def pass_rate(self) -> float:
        return (1 + self.passes) / (1 + self.cases)


class Steering:
    def __init__(self) -> None:
        self._by_op: dict[object, _Record] = collections.defaultdict(_Record)
        self._by_trait: dict[object, _Record] = collections.defaultdict(_Record)
        self._by_condition: list[tuple[Condition, _Record]] = []
        self._recent: collections.deque[tuple[Features, bool]] = collections.deque(maxlen=_REMEMBERED)
        self._random = random.Random(0)

    def watch(self, conditions: Sequence[Condition]) -> None:
        """Takes the rules of the faults seen so far. A broad one, under which most cases pass, holds few back."""
        for condition in conditions[len(self._by_condition) :]:
            passed = [passed for features, passed in self._recent if condition.holds(features)]
            self._by_condition.append((condition, _Record(len(passed), sum(passed))))

    def add(self, case: Case, outcome: Outcome) -> None:
        self._recent.append((case.features, outcome.passed))
        for record in (self._by_op[case.op], *self._records(steered_traits(case), case.features)):
            record.cases, record.passes = record.cases + 1, record.passes + outcome.passed

    def weight(self, traits: Sequence[object], features: Features) -> float:
        """Of a case with these `steered_traits`: 1 if it is wanted, or else the chance that it had of that."""
        worst = min(record.pass_rate for record in self._records(traits, features))
        # Where half of all cases fail, so do half of those with any innocent trait.
        chance = max((worst / self._by_op[features["op"]].pass_rate) ** 2, _LEAST_CHANCE)
        return 1 if self._random.random() < chance else chance

    def _records(self, traits: Sequence[object], features: Features) -> list[_Record]:
        watched = [record for condition, record in self._by_condition if condition.holds(features)]
        return [self._by_trait[trait] for trait in traits] + watched


def steered_traits(case: Case) -> list[object]:
    features = case.features
    traits: list[object] = [(name, features[name]) for name in _TELLING if name in features]
    traits += [*case.corners, *case.geometry.traits(), *(kind for kind in case.kinds if features.get(kind))]
    traits += [(case.dtype, case.result_dtype), (features["dtype_family"], features.get("mixed_result"))]
    return [(case.op, trait) for trait in traits]
