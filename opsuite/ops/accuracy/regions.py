"""The parts of a function's range that are told apart, so that a known fault in one hides no fault in another."""

import functools

import numpy as np

from opsuite.program.dtypes import Format, widen

_SIZES = {"tiny": 2.0**-12, "small": 0.5, "unit": 2.0, "moderate": 16.0, "large": 1024.0, "huge": np.inf}
"""Each with the size at which it ends."""
REGIONS = ("zero", "subnormal", "nonfinite", *(sign + name for sign in "+-" for name in _SIZES))


def leading(rows: np.ndarray) -> np.ndarray:
    """The real number that stands for each argument: its larger part, and of two operands the further from 1."""
    with np.errstate(all="ignore"):
        operands = widen(rows, rows.dtype.name)
        parts = [_further(x.real, x.imag, abs(x.imag) > abs(x.real)) if x.dtype.kind == "c" else x for x in operands]
        return functools.reduce(lambda a, b: _further(a, b, abs(np.log(abs(b))) > abs(np.log(abs(a)))), parts)


def _further(a: np.ndarray, b: np.ndarray, is_b: np.ndarray) -> np.ndarray:
    return np.where(is_b | np.isnan(b), b, a)


def regions_of(numbers: np.ndarray, format: Format) -> np.ndarray:
    """The place in `REGIONS` of each leading number."""
    size = abs(numbers)
    ordinary = 3 + np.searchsorted(list(_SIZES.values()), size, "right") + np.where(numbers < 0, len(_SIZES), 0)
    return np.select([size == 0, size < format.tiny, ~np.isfinite(size)], [0, 1, 2], ordinary)
