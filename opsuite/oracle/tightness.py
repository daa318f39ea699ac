"""How narrow the enclosures of a passing case were, and how much of them the results used."""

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


def share_of_bound(c: Comparison) -> float:
    """The largest that any element's error took."""
    with np.errstate(all="ignore"):
        bounded = np.isfinite(c.expected) & np.isfinite(c.actual) & np.isfinite(c.bound) & (c.bound > 0)
        return float((gap(c.actual * 1.0, c.expected * 1.0) / c.bound)[bounded].max(initial=0))
