"""The values that a conforming backend may give for each element of an array."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from opsuite.program.dtypes import DTYPES, F64, Format, widen

# An enclosure that is wider than this share of its value would admit a dropped term.
LOOSE = 1 / 8
FRACTION = 2.0**-200
"""The quantum of values that no format holds exactly."""


@dataclasses.dataclass(frozen=True, eq=False)
class Enclosure:
    """Each element lies within `error` of `value`, which is what arithmetic without rounding gives.

    An error of 0 is a point. An infinite error allows anything, NaN included. Under any finite error, a value that is
    NaN or infinite is required as it stands. An error or a magnitude that comes out as NaN, as infinity times zero
    does, is made infinite: every comparison with it would be false, and it would pass for exact.
    """

    value: np.ndarray
    """As `dtypes.widen` holds it."""
    dtype: str
    quantum: float = 1.0
    """A power of two that divides every element that is a point."""
    error: np.ndarray | None = None
    """None where every element is a point."""
    summed: np.ndarray | None = None
    """The magnitude, where it is more than the absolute value."""
    count: Callable[[], np.ndarray] | None = None
    accumulator: Format = F64
    """The narrowest that its sums were taken in. A later sum may be merged into them, as `vmap` does."""
    surveyed_in: Format = F64
    """The same for the survey, under its own assumptions."""
    factors: Format | None = None
    """In a kernel, of a sum of products that has not been scaled yet: what its factors may be rounded to."""
    verbatim: bool = False
    """Whether it was only copied, so that even the sign of a zero is known."""

    def __post_init__(self) -> None:
        if self.error is not None:
            object.__setattr__(self, "error", _without_nan(self.error))
        if self.summed is not None:
            object.__setattr__(self, "summed", _without_nan(self.summed))

    @classmethod
    def of(cls, array: np.ndarray, dtype: str, quantum: float | None = None) -> "Enclosure":
        """Given data. A caller that knows the quantum also vouches that nothing is subnormal."""
        value = widen(np.asarray(array), dtype)
        format = DTYPES[dtype].format
        if quantum or not format:
            return cls(value, dtype, quantum or 1.0, verbatim=True)
        quantum = quantum_of(value)
        if quantum < format.tiny and (flushed := (value != 0) & (abs(value) < format.tiny)).any():
            return cls(value, dtype, quantum, np.where(flushed, format.tiny, 0.0))
        return cls(value, dtype, quantum, verbatim=True)

    @functools.cached_property
    def finite(self) -> bool:
        return self.value.dtype.kind == "i" or bool(np.isfinite(self.value).all())

    @functools.cached_property
    def magnitude(self) -> np.ndarray:
        """The same sums and products on absolute values, which no partial sum in any order exceeds."""
        if self.summed is not None:
            return self.summed
        value = self.value
        size = (
            abs(value.real) + abs(value.imag)
            if value.dtype.kind == "c"
            else abs(self.numbers.astype(float, copy=False))
        )
        return np.asarray(size if self.finite else np.where(np.isfinite(size), size, 0.0))

    @functools.cached_property
    def terms(self) -> np.ndarray:
        """How many non-zero terms each element is the sum of. A compiler may add them in one long line."""
        return _without_nan(self.count()) if self.count else np.asarray(self.magnitude > 0, np.float64)

    @property
    def numbers(self) -> np.ndarray:
        """The values in a type that orders them rightly."""
        return self.value.astype(np.uint64) if self.dtype == "uint64" and self.value.dtype.kind == "i" else self.value

    @property
    def radius(self) -> np.ndarray:
        return np.zeros(self.value.shape) if self.error is None else self.error

    @property
    def doubtful(self) -> bool:
        """Whether any element is more than a point."""
        return self.error is not None and bool(self.error.any())

    @property
    def tight(self) -> np.ndarray:
        return np.ones(self.value.shape, bool) if self.error is None else is_tight(self.value, self.error)

    def ends(self, relative: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest real value, each moved out by `relative` of itself. NaN where NaN is allowed."""
        value = self.numbers.astype(float, copy=False)
        radius = np.where(np.isinf(self.radius), np.nan, self.radius)
        radius = radius + relative * np.where(np.isfinite(value), abs(value), 0) if relative else radius
        return value - radius, value + radius

    def widened(self, error: np.ndarray | float) -> "Enclosure":
        """With `error` added to its own. NaN there stands for anything."""
        return dataclasses.replace(self, error=np.asarray(self.radius + error), verbatim=False)

    def opened(self, where: np.ndarray | bool) -> "Enclosure":
        """With anything allowed at `where`."""
        if not (where.any() if isinstance(where, np.ndarray) else where):
            return self
        return self.widened(np.where(where, 1.0 if self.dtype == "bool" else np.inf, 0.0))

    def quantised(self, bits: int) -> "Enclosure":
        """As if only so many bits of its largest element were kept of each."""
        step = 2.0 ** (1 - bits) * np.max(abs(self.value), where=np.isfinite(self.value), initial=0)
        return self.widened(np.maximum(step - self.radius, 0))

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> "Enclosure":
        """With its elements picked or put in another order."""
        error = None if self.error is None else np.asarray(move(self.error))
        return Enclosure(np.asarray(move(self.value)), self.dtype, self.quantum, error)


def _without_nan(bound: np.ndarray) -> np.ndarray:
    unknown = np.isnan(bound)
    return np.where(unknown, np.inf, bound) if unknown.any() else bound


def is_tight(value: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Where the bound says something."""
    return np.isfinite(error) & (error <= np.fmax(abs(value) * LOOSE, 1e-30))


def quantum_of(value: np.ndarray) -> float:
    """The largest power of two, up to 1, that divides every finite element."""
    parts = np.concatenate([value.real.ravel(), value.imag.ravel()]) if value.dtype.kind == "c" else value.ravel()
    parts = parts[np.isfinite(parts) & (parts != np.round(parts))]
    if not parts.size:
        return 1.0
    fraction, exponent = np.frexp(parts)
    digits = np.ldexp(abs(fraction), 53).astype(np.int64)
    return max(float(np.ldexp((digits & -digits).astype(float), exponent - 53).min()), 5e-324)


def gap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The distance, which is 0 between equal infinities."""
    if np.iscomplexobj(a) or np.iscomplexobj(b):
        return np.hypot(gap(np.real(a), np.real(b)), gap(np.imag(a), np.imag(b)))
    return np.where(a == b, 0.0, abs(a - b))


def monotone(function: Callable[..., np.ndarray], dtype: str, *operands: Enclosure) -> Enclosure:
    """For an exact function that never falls as an operand rises, such as a maximum. It maps the ends."""
    value = np.asarray(function(*(x.numbers for x in operands)))
    result = Enclosure(widen(value, dtype), dtype, min(x.quantum for x in operands))
    if not any(x.doubtful for x in operands):
        return result
    if value.dtype.kind == "c":
        return result.opened(True)
    low, high = (function(*ends) for ends in zip(*(x.ends() for x in operands)))
    return result.widened(np.maximum(gap(low, value.astype(float)), gap(high, value.astype(float))))


def pooled(sizes: np.ndarray) -> np.ndarray:
    """Each together with the root mean square of all. Another algorithm may spread the same error in another way."""
    finite = sizes[np.isfinite(sizes)]
    largest = finite.max(initial=0)
    if not largest:
        return sizes
    return np.hypot(sizes, largest * np.sqrt(np.mean((finite / largest) ** 2)))
