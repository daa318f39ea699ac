"""What the fills of a passing case have pinned down of one result. If that is too little, the pass is weak."""

import math

import numpy as np

from opsuite.program.enclosure import Enclosure, is_tight

# An error shows a value to be right if it is so many times smaller than the fault that it is to rule out.
_MARGIN = 4


def scale_of(value: np.ndarray) -> np.ndarray:
    """Each element's size, or that of the median element if that is larger."""
    size = np.where(np.isfinite(value), abs(value * 1.0), 0)
    return np.maximum(size, np.median(size[size > 0])) if size.any() else size


class Pinned:
    def __init__(self) -> None:
        self.shows_each_term = False
        """Whether on dense data its error was too small for one term of a sum to be missing or doubled."""
        self.by_residual = False
        """Whether it is a result that residuals judge, and they did."""
        self._first: np.ndarray | None = None
        self._pinned = np.zeros((), bool)
        self._nonzero = np.zeros((), bool)
        self._varied = False

    def add_bounds(self, x: Enclosure) -> None:
        self._add(x, x.tight)

    def add_errors(self, x: Enclosure, distance: np.ndarray, terms: int | None) -> bool:
        """An element next to its exact value is right, however wide its bound. Returns whether all of them are.

        `terms` are those of the longest sum, where the data is dense.
        """
        scale = scale_of(x.value)
        is_near = np.isfinite(x.value) & is_tight(scale, _MARGIN * distance)
        self._add(x, is_near)
        if terms and scale.any():
            shows = _MARGIN * distance <= scale / math.sqrt(terms)
            self.shows_each_term |= bool(shows[np.isfinite(x.radius)].all() and 2 * is_near.sum() > is_near.size)
        return bool(is_near[np.isfinite(x.value)].all())

    def _add(self, x: Enclosure, pinned: np.ndarray) -> None:
        if self._first is None:
            self._first = x.value
        self._pinned = self._pinned | pinned
        self._nonzero = self._nonzero | pinned & (x.value != 0)
        self._varied |= bool((pinned & (x.value != self._first) & ~np.isnan(x.value)).any())

    def is_telling(self, must_vary: bool) -> bool:
        if self.by_residual:
            return True
        if 2 * self._pinned.sum() < self._pinned.size or 20 * self._nonzero.sum() <= self._nonzero.size:
            return False
        return self._varied or not must_vary


class PinnedRows(Pinned):
    """Of a kernel. Most of its result may only be copied, as a cache is, so what it works out must count by itself."""

    def __init__(self) -> None:
        super().__init__()
        self._rounded = np.zeros((), bool)
        self._shown = np.zeros((), bool)
        self._is_first_pinned = False
        """On the first fill, where most sums are exact and so look like copies."""

    def _add(self, x: Enclosure, pinned: np.ndarray) -> None:
        super()._add(x, pinned)
        is_defined = ~np.isnan(x.value)
        rounded = (x.radius > 0) & is_defined
        self._rounded = self._rounded | rounded
        self._shown = self._shown | rounded & pinned
        if x.value is self._first:
            self._is_first_pinned |= bool(is_defined.any() and pinned[is_defined].all())

    def is_telling(self, must_vary: bool) -> bool:
        shown, rounded = (np.atleast_1d(mask).sum(-1) for mask in (self._shown, self._rounded))
        return super().is_telling(must_vary) and (self._is_first_pinned or bool((2 * shown >= rounded).all()))
