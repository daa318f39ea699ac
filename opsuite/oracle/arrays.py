"""Data as a function of seed and index. Reproducers hold these functions as they stand, with `noise` and `REPEAT`.

Stored cases replay on this data, so none may change what it returns. Different data needs a new `Case.data_version`.
"""

import numpy as np

# A large array repeats after this many elements: a prime, which no stride or tile will line up with by design.
REPEAT = 262139


def noise(index: np.ndarray, seed: int) -> np.ndarray:
    z = (index.astype("u8") + np.uint64(seed << 29)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return ((z ^ z >> np.uint64(29)) >> np.uint64(1)).astype("i8")


def data(
    shape: tuple, dtype: np.dtype, seed: int, low: int, span: int,
    signed: bool = False, scale: float = 1, spread: int = 1, period: int = 1, phase: int = 0, holes: int = 0,
) -> np.ndarray:  # fmt: skip
    index = np.arange(min(np.prod(shape, dtype=int), REPEAT))

    def part(salt: int) -> np.ndarray:
        z = noise(index, seed * 8 + salt)
        x = ((z >> 1) % span + low) * (1 - 2 * (z & signed))
        return x if scale == 1 else x * scale / 2.0 ** (noise(index, seed * 8 + salt + 1) % spread)

    x = part(0) + 1j * part(2) if np.dtype(dtype).kind == "c" else part(0)
    if period > 1:
        x = x * (noise(index, seed * 8 + 4) % period == phase)
    if holes:
        x = x * (noise(index, seed * 8 + 5) % holes > 0)
    return np.resize(x.astype(dtype), shape)


def poison(array: np.ndarray, offset: int, live: tuple, integer: int | None) -> np.ndarray:
    index = offset + sum(np.ix_(*(np.arange(count) * stride for count, stride in live)))
    result = np.full(array.size, np.nan if integer is None else integer).astype(array.dtype)
    result[index] = array.ravel()[index]
    return result.reshape(array.shape)


def make_resized(table: np.ndarray, shape: tuple) -> np.ndarray:
    return np.resize(table, shape)


def make_identity(shape: tuple, dtype: np.dtype) -> np.ndarray:
    return np.broadcast_to(np.eye(*shape[-2:]) if len(shape) > 1 else 1, shape).astype(dtype)


def make_picks(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.asarray(table[places])


def make_shuffled(shape: tuple, dtype: np.dtype, seed: int, low: int, span: int, scale: float) -> np.ndarray:
    order = np.argsort(noise(np.arange(span), seed))
    return np.resize((order + low) * scale, shape).astype(dtype)


def make_sorted(array: np.ndarray) -> np.ndarray:
    return np.sort(array, None).reshape(array.shape)


def make_every_value(shape: tuple, dtype: np.dtype, seed: int, bits: int) -> np.ndarray:
    values = np.argsort(noise(np.arange(2**bits), seed)).astype("u1").view(dtype)
    return np.resize(values[np.isfinite(values.astype(float))], shape)


def make_hidden(array: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return np.where(kept, array.astype(float), -np.inf).astype(array.dtype)


def make_special(array: np.ndarray, first: int, period: int, factor: str) -> np.ndarray:
    flat = array.flatten()
    flat[first::period] = flat[first::period].astype(float) * float(factor)
    return flat.reshape(array.shape)


def make_scales(shape: tuple, dtype: np.dtype, seed: int, low: int, span: int) -> np.ndarray:
    walks = [np.cumsum(1 + noise(np.arange(size), seed + axis) % max(1, span - 1)) for axis, size in enumerate(shape)]
    return np.asarray(2.0 ** (sum(np.ix_(*walks)) % span + low)).astype(dtype)


def make_mask(shape: tuple, blocks: np.ndarray, low: int, block: int, diagonal: bool) -> np.ndarray:
    places = np.ix_(*map(np.arange, shape[-2:]))
    index: tuple = (..., *(place // block for place in places))
    kept = blocks[index] >= low
    if diagonal and len(places) == 2:
        row, column = places
        kept = kept | (np.minimum(row, column.size - 1) == column)
    return np.asarray(kept)


def make_repeated(array: np.ndarray, times: int) -> np.ndarray:
    return np.tile(array, times)
