"""The arguments of a whole sweep. A finding lists its own, so these may change."""

import functools
import math

import numpy as np

from opsuite.ops.accuracy.regions import leading
from opsuite.program.dtypes import DTYPES, DType

FLOAT32_VALUES = 1 << 32
_DRAWN = {"float32": 1 << 16, "float64": 1 << 14}
# A complex reference is several times as slow.
_COMPLEX_SHARE = 4
_PARTS = {"complex64": "float32", "complex128": "float64"}
_MINIMUM_OF_GAMMA = 1.4616321449683623


@functools.lru_cache(64)
def sample(dtype: str, arity: int) -> np.ndarray:
    """A row for each operand, in the order of the leading numbers."""
    with np.errstate(all="ignore"):
        if dtype in _PARTS:
            rows = _complex(DTYPES[dtype], arity)
        else:
            rows = _pairs(DTYPES[dtype]) if arity == 2 else _reals(DTYPES[dtype])[None]
        return rows[:, np.argsort(leading(rows), kind="stable")]


def every_float32(arity: int, start: int, stop: int) -> np.ndarray:
    """Those with these bit patterns. A second operand takes ordinary values in turn."""
    first = np.arange(start, stop, dtype=np.uint32).view(np.float32)
    if arity == 1:
        return first[None]
    return np.stack([first, np.resize(_ordinary(DTYPES["float32"], 65537, 0), first.size)])


def _bits(count: int, seed: int) -> np.ndarray:
    """NumPy keeps this stream the same in every release."""
    return np.random.PCG64(seed).random_raw(count)


def _shuffled(values: np.ndarray, seed: int) -> np.ndarray:
    return values[np.argsort(_bits(values.size, seed))]


def _from_bits(bits: np.ndarray, dtype: DType) -> np.ndarray:
    return bits.astype(f"u{dtype.numpy.itemsize}").view(dtype.numpy)


def _reals(dtype: DType) -> np.ndarray:
    """Every value of a narrow type. Of a wide one, the edges and a sample that is densest where functions change."""
    if dtype.bits <= 16:
        return _from_bits(np.arange(1 << dtype.bits), dtype)
    count = _DRAWN[dtype.name]
    anywhere = _from_bits(_bits(count // 4, 1), dtype)
    return np.concatenate([_edges(dtype), _around_edges(dtype), anywhere, _ordinary(dtype, count, 2, -14, 11)])


def _ordinary(dtype: DType, count: int, seed: int, low: int = -4, high: int = 4) -> np.ndarray:
    """From 2**low to 2**high. A quarter have short mantissas, and so are whole, or ties in a narrower type."""
    fractions, exponents, lengths = _bits(3 * count, seed).reshape(3, count)
    kept = np.where(lengths % 4 == 0, lengths // 4 % 26, 52).astype(int)
    mantissas = 1 + np.ldexp(np.floor(np.ldexp(fractions / 2.0**64, kept)), -kept)
    signs = np.where(exponents % 2 == 0, 1, -1)
    return (signs * np.ldexp(mantissas, (exponents // 2 % (high - low)).astype(int) + low)).astype(dtype.numpy)


def _edges(dtype: DType) -> np.ndarray:
    """Where functions have their branch points, and where their results or the squares inside leave the range."""
    assert dtype.format
    tiny = dtype.format.tiny
    limits = [tiny, dtype.greatest, math.sqrt(tiny), math.sqrt(dtype.greatest), math.log(dtype.greatest)]
    sizes = np.array([0, tiny / 4, 0.5, 1, 2, 3, math.pi / 2, math.pi, *limits, np.inf])
    return np.concatenate([sizes, -sizes, [np.nan]]).astype(dtype.numpy)


def _around_edges(dtype: DType) -> np.ndarray:
    """The edges and the other zeros, poles and limits, each approached from both sides down to the last place."""
    assert dtype.format
    tiny = dtype.format.tiny
    limits = [math.log(dtype.greatest) + math.log(2), math.log(tiny), math.log2(dtype.greatest), math.log2(tiny)]
    others = np.array([*limits, *range(4, 11), *(k * math.pi / 2 for k in range(3, 9)), _MINIMUM_OF_GAMMA])
    points = np.concatenate([_edges(dtype).astype(float), others, -others])
    steps = np.concatenate([2.0 ** -np.arange(2, dtype.format.digits + 1), np.arange(2, 9) * dtype.format.roundoff])
    factors = 1 + np.concatenate([[0], steps, -steps])
    return np.outer(points[np.isfinite(points) & (points != 0)], factors).astype(dtype.numpy).ravel()


def _grid(values: np.ndarray) -> np.ndarray:
    return np.stack([np.repeat(values, values.size), np.tile(values, values.size)])


def _pairs(dtype: DType, every: int = 1) -> np.ndarray:
    """All pairs of a type of 8 bits. Otherwise each value comes in both places, and each pair of edges comes."""
    values = _reals(dtype)[::every]
    if dtype.bits <= 8:
        return _grid(values)
    partners = _ordinary(dtype, values.size, 3)
    partners[::4] = _shuffled(values, 4)[::4]
    partners[1::16] = np.resize(_edges(dtype), partners[1::16].size)
    partners[2::16] = (values[2::16].astype(float) * partners[2::16].astype(float)).astype(dtype.numpy)
    return np.hstack([_grid(_edges(dtype)), np.stack([values, partners]), np.stack([_shuffled(partners, 5), values])])


def _complex(dtype: DType, arity: int) -> np.ndarray:
    """The pairs of its parts, and more on and beside the axes, which hold the branch points and cuts."""
    part = DTYPES[_PARTS[dtype.name]]
    along = np.concatenate([_around_edges(part), _ordinary(part, 512, 6)])
    across = np.resize(np.array([0.0, -0.0, 1e-30, -1e-30, 1e-6, -1e-6, 1e-3], part.numpy), along.size)
    pairs = np.hstack([_pairs(part, 2 * _COMPLEX_SHARE), np.stack([along, across]), np.stack([across, along])])
    values = np.ascontiguousarray(pairs.T).view(dtype.numpy)[:, 0]
    return values[None] if arity == 1 else np.stack([values, _shuffled(values, 7)])
