"""Learns which kinds of case have mostly been refused or have failed, since those teach little more."""

import collections
import dataclasses
from collections.abc import Sequence

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.ops.base import CONTEXTS
from opsuite.program.features import Features
from opsuite.results.outcome import Outcome
from opsuite.search.candidates import traits_of

_REMEMBERED = 2000


@dataclasses.dataclass
class _Record:
    """Of the cases of one kind."""

    cases: int = 0
    passes: int = 0

    @property
    def pass_rate(self) -> float:
        """Never 0: a fault that is rare may hide behind one that is common."""
        return (1 + self.passes) / (1 + self.cases)


class Steering:
    def __init__(self) -> None:
        self._by_op: dict[object, _Record] = collections.defaultdict(_Record)
        self._by_trait: dict[object, _Record] = collections.defaultdict(_Record)
        self._by_condition: list[tuple[Condition, _Record]] = []
        self._recent: collections.deque[tuple[Features, bool]] = collections.deque(maxlen=_REMEMBERED)

    def watch(self, conditions: Sequence[Condition]) -> None:
        """Takes the rules of the faults seen so far. A broad one, under which most cases pass, holds none back."""
        for condition in conditions[len(self._by_condition) :]:
            passed = [passed for features, passed in self._recent if condition.holds(features)]
            self._by_condition.append((condition, _Record(len(passed), sum(passed))))

    def add(self, case: Case, outcome: Outcome) -> None:
        self._recent.append((case.features, outcome.passed))
        for record in (self._by_op[case.op], *self._records(traits_of(case), case.features)):
            record.cases += 1
            record.passes += outcome.passed

    def promise(self, traits: Sequence[object], features: Features) -> float:
        """1, unless cases of some kind that this one is of have passed less than half as often as its operator's.

        Faults lie close together, so a kind that fails now and then is not held back.
        """
        worst = min(record.pass_rate for record in self._records(traits, features))
        return min(1, 2 * worst / self._by_op[features["op"]].pass_rate)

    def _records(self, traits: Sequence[object], features: Features) -> list[_Record]:
        kinds = [kind for kind in CONTEXTS if features.get(kind)]
        watched = [record for condition, record in self._by_condition if condition.holds(features)]
        return [self._by_trait[features["op"], trait] for trait in (*traits, *kinds)] + watched
