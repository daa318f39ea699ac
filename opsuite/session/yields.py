"""Which kinds of case have shown the most distinct faults for their time, so far in this search."""

import collections
import math
from collections.abc import Sequence

from opsuite.cases.case import Case

_KINDS = ("sharding", "eager", "grad", "vmap", "jvp", "scan", "constants", "neighbours", "algorithm", "mixed_result")


class Yields:
    def __init__(self) -> None:
        self._faults: dict[str, float] = collections.defaultdict(float)
        self._seconds: dict[str, float] = collections.defaultdict(float)
        self._all_faults, self._all_seconds = 0.0, 10.0

    def add(self, case: Case, seconds: float, sighting: int) -> None:
        """The nth sighting of a fault counts as 1/n of a fault. It is 0 if the case did not fail."""
        worth = 1 / sighting if sighting else 0
        self._all_faults, self._all_seconds = self._all_faults + worth, self._all_seconds + seconds
        for kind in broad_kinds(case):
            self._faults[kind] += worth
            self._seconds[kind] += seconds

    def relative(self, kinds: Sequence[str]) -> float:
        """What a case with these `broad_kinds` is likely to yield, where 1 is the average."""
        rate = self._all_faults / self._all_seconds
        return math.prod((1 + self._faults[kind]) / (1 + self._seconds[kind] * rate) for kind in kinds)


def broad_kinds(case: Case) -> list[str]:
    """A search meets too few faults to tell narrow kinds apart."""
    types = [name for name in case.features if name.startswith("uses_")]
    return [case.op, *types, *(f"{case.op} {name}" for name in types), *filter(case.features.get, _KINDS)]
