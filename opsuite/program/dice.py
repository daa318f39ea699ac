"""Random rounding errors, for a walk that simulates a backend where an ordinary walk encloses it.

Such a walk holds points. Each step encloses its own result as usual, and the dice then move the value by a few times
that error. Errors cancel and grow as real ones do, so the walk stays tight at any depth.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from opsuite.program.dtypes import DTYPES, widen
from opsuite.program.enclosure import FRACTION, Enclosure

# An error that is spread evenly over its bound has a deviation of 0.58 bounds. The dice give three times that.
_OWN = 2.0
_OF_EQUAL_VALUES = 2.0
_OF_ALL = 1.0
# One walk in so many is quiet and rounds to its types, so that values meet and cancel exactly, as real ones do.
_QUIET_EVERY = 5
_QUIET = 0.15
# Independent errors of unit size seldom add up to more than so many roots of their number.
_INDEPENDENT = 3


@dataclasses.dataclass(frozen=True)
class Summation:
    """What decides the rounding error of each sum, in some order of its terms."""

    partial: np.ndarray
    """The size of a partial sum."""
    roundings: np.ndarray
    """What one error of unit size for each term adds up to: from the root of their number to their number."""
    absorbed: np.ndarray
    """The sum of the terms that may be too small to move a partial sum."""


class Dice:
    """Those of one walk. The same number gives the same errors."""

    def __init__(self, number: int, exact: Mapping[Any, Enclosure]):
        """`exact` has the values of the program's nodes where nothing rounds."""
        self._number = number
        self._exact = exact
        self._random = np.random.default_rng(number)
        self._is_quiet = number % _QUIET_EVERY == _QUIET_EVERY - 1

    def settled(self, x: Enclosure) -> Enclosure:
        """With a random error in place of its bound. What may be anything stays so."""
        if x.error is None or not DTYPES[x.dtype].inexact:
            return x
        unknown = np.isinf(x.error)
        bound = np.broadcast_to(np.where(unknown | ~np.isfinite(x.value), 0, x.error), x.value.shape)
        if not bound.any():
            return x
        value = x.value + self._error(x.value.real, bound)
        if np.iscomplexobj(value):
            value = value + 1j * self._error(x.value.imag, bound)
        if self._is_quiet:
            value = np.where(bound == 0, value, np.where(abs(x.value) <= 2 * bound, 0, _nearest(value, x.dtype)))
        return Enclosure(np.asarray(value), x.dtype, FRACTION).opened(unknown)

    def reused(self, node: Any, x: Enclosure) -> Enclosure:
        """A compiler or a kernel may work a value out anew for each use. Its errors then do not cancel each other."""
        exact = self._exact.get(node)
        if self._number % 2 == 0 or x.quantum != FRACTION or exact is None or self._random.random() < 0.5:
            return x
        mirrored = np.where(np.isfinite(exact.value), exact.value + (exact.value - x.value), x.value)
        return Enclosure(mirrored, x.dtype, FRACTION, x.error)

    def _error(self, value: np.ndarray, bound: np.ndarray) -> np.ndarray:
        """Values that are equal round alike, and a function or a truncation may err to one side throughout."""
        spacing = np.ldexp(2.0, np.frexp(bound)[1])
        alike = _OF_EQUAL_VALUES * self._sawtooth(value, spacing) + _OF_ALL * self._random.uniform(-1, 1)
        share = _OWN * self._random.uniform(-1, 1, value.shape) + np.copysign(1, value) * alike
        return bound * share * (_QUIET if self._is_quiet else 1)

    def _sawtooth(self, value: np.ndarray, spacing: np.ndarray | float) -> np.ndarray:
        """From -1 to 1: the error of rounding to a random grid of about this spacing."""
        place = np.nan_to_num(abs(value) / (spacing * self._random.uniform(1, 2)), posinf=0) + self._random.random()
        return 2 * (place - np.floor(place)) - 1

    def summation(
        self, total: Callable[..., np.ndarray], data: Sequence[np.ndarray], of_products: bool, resolution: float
    ) -> Summation:
        """`total` sums `data`, or products of it. A sum's last place is `resolution` times its average term."""
        data = [np.nan_to_num(x, posinf=0, neginf=0) for x in data]
        spacings = [resolution * float(abs(x).sum()) / max(int(np.count_nonzero(x)), 1) or 1.0 for x in data]
        varied = [self._number % len(data)] if of_products else range(len(data))

        def total_with(change: Callable[[np.ndarray, float], np.ndarray]) -> np.ndarray:
            return abs(total(*(change(x, spacings[i]) if i in varied else x for i, x in enumerate(data))))

        # The terms before some cut sum to (whole + head - tail) / 2.
        cut = total_with(lambda x, _: x * self._signs(x.shape))
        errors = (np.sign(x.real) * 3**0.5 * self._sawtooth(x, spacing) for x, spacing in zip(data, spacings))
        return Summation(
            partial=np.hypot(abs(total(*data)), cut) / 2,
            roundings=abs(total(*errors)) / _INDEPENDENT,
            absorbed=total_with(lambda x, spacing: np.where(abs(x) < spacing / 4, x, 0)),
        )

    def _signs(self, shape: Sequence[int]) -> np.ndarray:
        """They part the terms as a loop, the lanes of a vector or any other order would, by turns."""
        order = self._number % 3
        if order == 0:
            return self._random.choice((-1.0, 1.0), shape)
        along = (
            np.arange(size) % 2 if order == 1 else np.arange(size) < self._random.uniform(0, size) for size in shape
        )
        return functools.reduce(np.multiply, np.ix_(*(1.0 - 2 * part for part in along)), np.ones(()))


class Nearest(Dice):
    """No dice at all: each step's exact result is rounded once to its type, as the program literally says."""

    def __init__(self) -> None:
        super().__init__(0, {})

    def settled(self, x: Enclosure) -> Enclosure:
        if x.error is None or not DTYPES[x.dtype].inexact:
            return x
        return Enclosure(_nearest(x.value, x.dtype), x.dtype, FRACTION).opened(np.isinf(x.error))


def _nearest(value: np.ndarray, dtype: str) -> np.ndarray:
    return widen(np.asarray(value).astype(DTYPES[dtype].numpy), dtype)
