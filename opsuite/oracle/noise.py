"""The statistical bound: how far simulated rounding moves each element of a result.

Each walk moves every step's result by a random error three times as large as its rounding. Equal values get equal
errors, and a sum of equal, sorted or absorbed terms gets the larger error that it really has. Half of the walks work
out each use of a value anew, as fusions may. An element's bound is 1.5 times the furthest that 80 walks move it, taken
together with the root mean square of that distance over the result. docs/oracle.md gives the odds of a false alarm.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from opsuite.program.dice import Dice, Nearest
from opsuite.program.dtypes import DTYPES
from opsuite.program.enclosure import Enclosure, gap, pooled
from opsuite.program.evaluation import Endless, Evaluation

WALKS = 80
MARGIN = 1.5
# No simulation gives a narrower bound than so many roundoffs, so a result within them needs none.
_LEAST_ROUNDOFFS = 4


class Noise:
    """Of the results on one fill. It only grows with each walk, so a result that is within it needs no more of them."""

    def __init__(self, exact: Evaluation, simulate: Callable[[Dice], Sequence[Enclosure]]):
        self._exact = exact.results
        self._values = exact.values
        self._simulate = simulate
        self._furthest = [np.zeros(()) for _ in exact.results]
        self._walks = 0

    def bound(self, index: int, distance: np.ndarray) -> np.ndarray:
        """For result `index`, which is so far from the exact one. A NaN there is beyond any finite bound."""
        exact = self._exact[index]
        format = DTYPES[exact.dtype].format
        assert format
        is_number = np.isfinite(exact.value)
        size = np.where(is_number, abs(exact.value), 0)
        least = _LEAST_ROUNDOFFS * format.roundoff * pooled(size) + format.tiny
        while True:
            bound = np.where(is_number, np.maximum(MARGIN * pooled(self._furthest[index]), least), np.inf)
            if self._walks > WALKS or not (np.isfinite(bound) & ~(distance <= bound)).any():
                return bound
            self._walk()

    @functools.cached_property
    def as_written(self) -> Sequence[Enclosure]:
        """The results where each step rounds once. A program that quantises is far nearer to them than to the exact."""
        return self._results(Nearest())

    def _results(self, dice: Dice) -> Sequence[Enclosure]:
        try:
            return self._simulate(dice)
        except Endless:
            return [exact.opened(True) for exact in self._exact]

    def _walk(self) -> None:
        """The last has no dice, and so keeps every tie that a backend keeps."""
        results = self.as_written if self._walks == WALKS else self._results(Dice(self._walks, self._values))
        self._walks += 1
        for index, (exact, result) in enumerate(zip(self._exact, results)):
            if DTYPES[exact.dtype].inexact:
                distance = np.nan_to_num(gap(result.value, exact.value) + result.radius, nan=np.inf, posinf=np.inf)
                self._furthest[index] = np.maximum(self._furthest[index], distance)
