"""The second check: each result of the unmodified program against the noise that simulated rounding gives it."""

import dataclasses

import numpy as np

from opsuite.inspection.lanes import Lane
from opsuite.inspection.points import wide
from opsuite.oracle.compare import Comparison
from opsuite.oracle.evidence import Mismatch, mismatch_of
from opsuite.oracle.norms import damping, measures, rms, sizes
from opsuite.oracle.pattern import Look, Pattern
from opsuite.program.dtypes import DTYPES
from opsuite.program.enclosure import LOOSE, gap

LOUDNESS = 3.0
"""Of the lanes that simulate. Their errors are that many times as large as rounding can be expected to be."""
NOISE = Lane(LOUDNESS)
"""The first of them."""
# The bound is so many times the error of such a lane, or of a run in which every operation was right.
_OF_LANES = 2
_OF_RIGHT_RUN = 4
# The noise of one row is less sure than that of all, so its own bound is that much wider.
_ROW_MARGIN = 16
# The three measures of two right runs seldom differ by these factors, in a result of so many elements or in a smaller.
_WORSE = np.array([1.15, 1.6, 2])
_MANY = 256
_FAR_WORSE = 4
# Noise is a matter of signs if that of the magnitudes is so much smaller.
_SIGNS = 8


class Spread:
    """Of one result. Errors are measured over all of it, in its worst row and in its worst element."""

    def __init__(self, exact: np.ndarray, actual: np.ndarray, dtype: str, has_free_signs: bool = False):
        self._dtype = dtype
        self._format = DTYPES[dtype].format
        self.exact = self.seen(exact)
        self._actual = actual
        self._counts = np.isfinite(self.exact)
        """A NaN or an infinity that the program itself makes says little of the compiler."""
        self._is_nan = np.isnan(self.exact)
        """Where every way to round it has given NaN. A number there is wrong."""
        self._is_infinite = np.isinf(self.exact) & np.isrealobj(self.exact)
        """Where every way has given the same infinity, as in a mask. Anything else there is wrong."""
        self.allowed = np.zeros(3)
        self._damping = damping(self.exact)
        size = sizes(self.exact * self._damping)
        self.size = rms(size)
        if self._format:
            self.allowed = 2 * self._format.roundoff * measures(size) + self._format.tiny
        self._errors = self.errors_of(actual)
        self._rows = _rows(size) * (2 * self._format.roundoff if self._format else np.inf)
        """What is allowed in each row. A few rows may have far more noise than the rest, as padding has."""
        self._magnitudes = Magnitudes(exact, actual, dtype) if has_free_signs and self._format else None

    @property
    def is_inexact(self) -> bool:
        return self._format is not None

    @property
    def telling(self) -> "Spread":
        """Itself, or that of its magnitudes where most of its noise is a choice of signs."""
        magnitudes = self._magnitudes
        return magnitudes if magnitudes and _SIGNS * magnitudes.allowed[0] < self.allowed[0] else self

    def seen(self, array: np.ndarray) -> np.ndarray:
        """What it judges of the array."""
        return wide(array, self._dtype)

    def _distance(self, array: np.ndarray) -> np.ndarray:
        array = self.seen(array)
        if not self._format:
            return np.asarray(array != self.exact, float)
        distance = np.asarray(abs(array - self.exact))
        distance *= self._damping
        if np.isfinite(distance.sum()) and self._counts.all():
            return distance
        is_other = (self._is_nan & np.isfinite(array)) | (self._is_infinite & (array != self.exact))
        others = np.where(is_other, np.inf, 0)
        return np.where(self._counts, np.nan_to_num(distance, nan=np.inf, posinf=np.inf), others)

    def errors_of(self, array: np.ndarray) -> np.ndarray:
        return measures(self._distance(array))

    def add_lane(self, array: np.ndarray) -> None:
        self._allow(array, _OF_LANES)
        if self._magnitudes:
            self._magnitudes.add_lane(array)

    def add_right_run(self, array: np.ndarray) -> None:
        """One in which each operation was judged on its own operands."""
        both_lost = ~np.isfinite(wide(array, self._dtype)) & ~np.isfinite(wide(self._actual, self._dtype))
        if both_lost.any():
            self._counts = self._counts & ~both_lost
            self._errors = self.errors_of(self._actual)
        self._allow(array, _OF_RIGHT_RUN)
        if self._magnitudes:
            self._magnitudes.add_right_run(array)

    def _allow(self, array: np.ndarray, factor: float) -> None:
        """Nothing says how far one other choice among integers leads."""
        if not self._counts.all():
            self._is_nan = self._is_nan & np.isnan(self.seen(array))
            self._is_infinite = self._is_infinite & (self.seen(array) == self.exact)
            self._errors = self.errors_of(self._actual)
        distance = self._distance(array)
        errors = measures(distance)
        if errors.any():
            self.allowed = np.maximum(self.allowed, factor * errors if self._format else np.inf)
            self._rows = np.fmax(self._rows, factor * _rows(distance))

    def _allowed_in_rows(self) -> np.ndarray | None:
        """None where that is no less than in the worst row."""
        noisy = self._rows[self._rows > 0]
        if not (self._format and noisy.size):
            return None
        quiet = _ROW_MARGIN * np.quantile(noisy, 0.1, method="lower") + self._format.tiny
        return np.maximum(_ROW_MARGIN * self._rows, quiet) if quiet < self.allowed[1] else None

    def is_worse_than(self, array: np.ndarray) -> bool:
        if not self._format:
            return not np.array_equal(array, self._actual)
        return bool((self._errors > (_WORSE if self.exact.size >= _MANY else _FAR_WORSE) * self.errors_of(array)).any())

    def error_of(self, array: np.ndarray) -> float:
        return float(self.errors_of(array)[0])

    @property
    def error(self) -> float:
        return float(self._errors[0])

    def excess_of(self, array: np.ndarray) -> float:
        """How many times its bound the error is, by the measure that is furthest out."""
        errors = self._errors if array is self._actual else self.errors_of(array)
        if np.isinf(errors).any() and not self.is_tight:  # Noise as large as the result may well end in 0/0.
            return 0.0
        ratios = np.where((errors > 0) & np.isfinite(self.allowed), errors / self.allowed, 0)
        if (allowed := self._allowed_in_rows()) is not None:
            ratios = np.append(ratios, np.nan_to_num(_rows(self._distance(array)) / allowed, nan=0))
        return max(float(ratios.max()), 0.0 if self.telling is self else self.telling.excess_of(array))

    @property
    def excess(self) -> float:
        return self.excess_of(self._actual)

    @property
    def sensitivity(self) -> float:
        """The share of its size by which it could be off without showing."""
        return float(self.allowed[0] / self.size) if self.size else 0.0

    @property
    def is_tight(self) -> bool:
        return self.sensitivity < 4 * LOOSE and bool(np.isfinite(self.allowed).all())

    @property
    def deviation(self) -> float:
        """The largest error, as a share of the largest element."""
        if not self._errors[2]:
            return 0.0
        distance = (
            self._errors[2] if self._format else gap(wide(self._actual, self._dtype) * 1.0, self.exact * 1.0).max()
        )
        return float(distance / np.float64(sizes(self.exact * self._damping).max()))

    def mismatch(self, position: int) -> Mismatch:
        distance = self._distance(self._actual)
        exceeded = self.allowed[self._errors > self.allowed]
        rows = self._allowed_in_rows()
        least = exceeded[-1] if exceeded.size or rows is None else rows.reshape(*distance.shape[:-1], 1)
        wrong = np.asarray(distance > least)
        bound = np.broadcast_to(least / self._damping, distance.shape)
        actual = self.seen(self._actual)
        found = mismatch_of(Comparison("wrong", actual, self.exact, bound, wrong), self._dtype)
        if self._format and self._errors[2] < LOOSE * self.size:
            found = dataclasses.replace(found, pattern=Pattern(Look.LOST_PRECISION))
        return dataclasses.replace(found, fill="given", result=position)


class Magnitudes(Spread):
    """They stay as they are where an eigenvector changes its sign."""

    def seen(self, array: np.ndarray) -> np.ndarray:
        return wide(np.asarray(abs(wide(array, self._dtype))), self._dtype)


def _rows(size: np.ndarray) -> np.ndarray:
    """The root mean square of each."""
    rows = np.atleast_2d(size).astype(float, copy=False)
    return np.sqrt(np.einsum("...i,...i->...", rows, rows) / max(1, rows.shape[-1])).ravel()
