"""How narrow the enclosures of a passing case were, and how much of them the results used."""

import dataclasses
import sys

import numpy as np

from opsuite.oracle.compare import Comparison
from opsuite.oracle.pinned import scale_of
from opsuite.program.dtypes import DTYPES, F32, widen
from opsuite.program.enclosure import Enclosure, gap, is_tight
from opsuite.program.promises import Liberties

INFINITELY_FAR = sys.float_info.max
"""Stands for an infinite deviation, since JSON has no infinity."""
# A result is next to the exact one within so many roundoffs. Where terms cancel, they are roundoffs of the terms.
_NEAR = 256
_NEAR_OF_TERMS = 64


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
    """The results of which some element was not tightly judged on the given values. Empty where there are none."""
    loose_in_part: tuple[int, ...] = ()
    """The same on any data that rounds as real data does."""


def deviation(c: Comparison) -> float:
    """The largest distance from the reference, as a share of the reference's largest finite element.

    It is `INFINITELY_FAR` where the two differ in a NaN or an infinity, or only the reference is all zeros.
    """
    with np.errstate(all="ignore"):
        both_nan = np.isnan(c.actual) & np.isnan(c.expected)
        distance = gap(c.actual * 1.0, c.expected * 1.0)[~both_nan].max(initial=0)
        if distance == 0:
            return 0.0
        share = distance / np.float64(largest_finite(c.expected))
    return float(share) if np.isfinite(share) else INFINITELY_FAR


def largest_finite(array: np.ndarray) -> float:
    size = abs(widen(array, array.dtype.name) * 1.0)
    return float(size[np.isfinite(size)].max(initial=0))


def unjudged(c: Comparison, x: Enclosure, liberties: Liberties, largest_input: float) -> int:
    """How many elements of a kernel's result neither a tight bound nor their nearness to the exact value shows right.

    Both are measured against the element's `scale_of`.
    """
    with np.errstate(all="ignore"):
        size = scale_of(c.expected)
        bounded = is_tight(size, c.bound)
        near = (c.actual == c.expected) | (np.isnan(c.actual) & np.isnan(c.expected))
        if format := DTYPES[x.dtype].format:
            distance = gap(c.actual, c.expected)
            digits = min(format.digits, liberties.operands.digits, liberties.operand_bits or format.digits)
            near |= is_tight(size, distance) & (distance <= _NEAR * 2.0**-digits * size)
            # Through a chain of sums the magnitude grows far beyond any term that is really added.
            terms = np.minimum(x.magnitude, x.terms * largest_input)
            near |= distance <= _NEAR_OF_TERMS * min(2.0**-digits, F32.roundoff) * terms
    return int((~bounded & ~near).sum())


def is_judged(c: Comparison) -> bool:
    """Whether every element was held to a tight bound. Most of a result may merely be copied, as a cache is."""
    with np.errstate(all="ignore"):
        return bool(is_tight(scale_of(c.expected), c.bound).all())


class Gauge:
    def __init__(self) -> None:
        self._widths: dict[int, float] = {}
        self._used = 0.0
        self._deviations: list[float] = []
        self._loose_on_given: set[int] = set()
        self._loose_in_part: set[int] = set()

    def add(self, position: int, c: Comparison, fill: str) -> None:
        if fill == "given":
            self._deviations.append(deviation(c))
        if fill in ("given", "random") and not is_judged(c):
            self._loose_in_part.add(position)
            if fill == "given":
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
        on_given = tuple(sorted(self._loose_on_given))
        return Tightness(loose, width, self._used, largest, on_given, tuple(sorted(self._loose_in_part)))
