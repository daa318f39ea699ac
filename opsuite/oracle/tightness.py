"""How narrow the enclosures of a passing case were, and how much of them the results used."""

import dataclasses
import sys

import numpy as np

from opsuite.oracle.compare import Comparison
from opsuite.program.enclosure import gap, is_tight

INFINITELY_FAR = sys.float_info.max
"""Stands for an infinite deviation, since JSON has no infinity."""


@dataclasses.dataclass(frozen=True)
class Tightness:
    loose: tuple[int, ...] = ()
    """The results of which no data said enough."""
    width: float = 0.0
    """Of the widest other result's enclosure, on the data that suits it best, as a share of the result's size."""
    used: float = 0.0
    """The largest share of its bound that any element's error took."""
    deviation: float | None = None
    """On given values, the largest `deviation` of any result."""
    loose_on_given: tuple[int, ...] = ()
    """The results that were not tightly judged on the given values. Empty where there are none."""


def deviation(c: Comparison) -> float:
    """The largest distance from the reference, as a share of the reference's largest finite element.

    It is `INFINITELY_FAR` where the two differ in a NaN or an infinity, or only the reference is all zeros.
    """
    with np.errstate(all="ignore"):
        both_nan = np.isnan(c.actual) & np.isnan(c.expected)
        distance = gap(c.actual * 1.0, c.expected * 1.0)[~both_nan].max(initial=0)
        if distance == 0:
            return 0.0
        share = distance / abs(c.expected * 1.0)[np.isfinite(c.expected)].max(initial=0)
    return float(share) if np.isfinite(share) else INFINITELY_FAR


def is_judged(c: Comparison) -> bool:
    """Whether at least half of the elements were held to a tight bound."""
    return 2 * int(is_tight(c.expected, c.bound).sum()) >= c.bound.size


class Gauge:
    def __init__(self) -> None:
        self._widths: dict[int, float] = {}
        self._used = 0.0
        self._deviations: list[float] = []
        self._loose_on_given: set[int] = set()

    def add(self, position: int, c: Comparison, given: bool) -> None:
        if given:
            self._deviations.append(deviation(c))
            if not is_judged(c):
                self._loose_on_given.add(position)
        with np.errstate(all="ignore"):
            bounded = np.isfinite(c.expected) & np.isfinite(c.actual) & np.isfinite(c.bound)
            size = abs(c.expected * 1.0)[bounded]
            if not size.any():
                return
            bound = c.bound[bounded]
            error = gap(c.actual * 1.0, c.expected * 1.0)[bounded]
            width = float(np.nan_to_num(bound.sum() / size.sum(), nan=INFINITELY_FAR))
            self._widths[position] = min(width, self._widths.get(position, width))
            self._used = max(self._used, float((error / bound)[bound > 0].max(initial=0)))

    def tightness(self, loose: tuple[int, ...], evaluated: bool) -> Tightness:
        """`evaluated` says that the reference has a value for every step."""
        width = max((width for position, width in self._widths.items() if position not in loose), default=0.0)
        largest = max(self._deviations, default=None) if evaluated else None
        return Tightness(loose, width, self._used, largest, tuple(sorted(self._loose_on_given)))
