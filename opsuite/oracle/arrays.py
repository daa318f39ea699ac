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


def make_converted(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return array.astype(dtype)


def make_repeated(array: np.ndarray, times: int) -> np.ndarray:
    return np.tile(array, times)


def make_spectrum(count: int, size: int, family: str, digits: int) -> np.ndarray:
    place = np.arange(size)
    values = {
        "ill conditioned": np.ldexp(1.0, -(place * (digits - 8) // max(size - 1, 1))),
        "deficient rank": (1 + place / max(size, 1)) * (2 * place < size - 1),
        "repeated": 1.0 + place % 2,
        "clustered": 1 + np.ldexp(place, 3 - digits),
    }.get(family, 1 + place / max(size, 1))
    kept = np.arange(count) > (0 if family == "first is zero" else -1)
    return np.outer(kept, values)


def make_rotated(spectrum: np.ndarray, rows: int, columns: int, is_complex: bool, seed: int, form: str) -> np.ndarray:
    # Plane rotations need no library, and so give the same bits on every machine.
    def rotated(a: np.ndarray, salt: int) -> np.ndarray:
        count = len(a)
        size = a.shape[1]
        half = a.shape[1] // 2
        for stage in range(size.bit_length() + 2):
            order = np.argsort(noise(np.arange(size), seed * 64 + salt + stage))
            t = 0.2 + noise(np.arange(count * half), seed * 64 + salt + stage).reshape(count, half, 1) % 997 / 2000
            c = (1 - t * t) / (1 + t * t)
            s = 2 * t / (1 + t * t) * (1j if is_complex and stage % 2 else 1)
            x = a[:, order[:half]]
            y = a[:, order[half : 2 * half]]
            a[:, order[:half]] = c * x + s * y
            a[:, order[half : 2 * half]] = c * y - s.conj() * x
        return a.conj().swapaxes(1, 2)

    place = np.arange(min(rows, columns))
    a = np.zeros((len(spectrum), rows, columns), complex if is_complex else float)
    a[:, place, place] = spectrum if form == "definite" else spectrum * (1 - 2 * (place % 3 == 1))
    if form == "general":
        return rotated(rotated(a * (0.6 + 0.8j if is_complex else 1), 0), 32)
    a = rotated(rotated(a, 0), 0)
    return (a + a.conj().swapaxes(1, 2)) / 2


def make_symmetric(a: np.ndarray, form: str) -> np.ndarray:
    adjoint = a.conj().swapaxes(1, 2)
    return a @ adjoint + np.eye(a.shape[1]) if form == "definite" else a + adjoint


def make_graded(a: np.ndarray, digits: int, both_sides: bool) -> np.ndarray:
    factors = np.ldexp(1.0, -(np.arange(a.shape[1]) * 7 % digits))
    return a * factors[:, None] * (factors if both_sides else 1)


def make_triangular(a: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
    size = a.shape[1]
    signs = 1 - 2 * (np.arange(size) % 3 == 1)
    return (a * (1 - np.eye(size)) / 2 + np.diag(signs) * (1 + (a - a.real))) * spectrum[..., None]


def make_reflectors(a: np.ndarray) -> np.ndarray:
    tails = np.tril(a, -1)
    squares = (tails.real**2 + tails.imag**2).sum(1, keepdims=True)
    return np.triu(a) + tails * np.sqrt(1 / (1 + np.arange(a.shape[2]) % 3) / np.maximum(squares, 1))


def make_taus(picks: np.ndarray, rows: int, is_complex: bool) -> np.ndarray:
    place = np.arange(picks.shape[1])
    squares = 1 + (place < rows - 1) / (1 + place % 3)
    return np.array([0, 2, 1 + 1j, 1.6 - 0.8j] if is_complex else [0, 2, 2, 2])[picks] / squares


def make_band(x: np.ndarray, form: str, dominance: int) -> np.ndarray:
    x = x + dominance * np.sign(x.real) * (form == "diagonal")
    x[:, : int(form == "subdiagonal")] = 0
    x[:, x.shape[1] - int(form == "superdiagonal") :] = 0
    return x


def make_unread(a: np.ndarray, others: np.ndarray, read: str, poisoned: bool) -> np.ndarray:
    if read == "hermitian part":
        return a + (others - others.conj().swapaxes(1, 2)) * abs(a.real).max((1, 2), keepdims=True, initial=0) / 16
    rows, columns = np.indices(a.shape[1:])
    offset = (rows - columns) * (-1 if "upper" in read else 1)
    return np.where(offset >= ("strictly" in read), a, np.nan if poisoned else others)


def make_factor(a: np.ndarray) -> np.ndarray:
    return np.triu(a) * np.where(np.diagonal(a, 0, 1, 2) < 0, -1, 1)[..., None]


def make_arranged(stack: np.ndarray, shape: tuple, dtype: np.dtype, axes: tuple, scale: float) -> np.ndarray:
    batch = [size for axis, size in enumerate(shape) if axis not in axes]
    array = (stack * scale).reshape(*batch, *stack.shape[1:])
    return np.array(np.moveaxis(array, range(len(batch), len(shape)), axes), dtype, order="C")


def make_spectrum_of_real(array: np.ndarray, axes: tuple, length: int) -> np.ndarray:
    mirrored = np.roll(np.flip(array, axes[:-1]), 1, axes[:-1]).conj() if axes[:-1] else array.conj()
    place = np.arange(array.shape[axes[-1]]).reshape([-1 if axis == axes[-1] else 1 for axis in range(array.ndim)])
    return np.where(2 * place % length == 0, array + mirrored, array)
