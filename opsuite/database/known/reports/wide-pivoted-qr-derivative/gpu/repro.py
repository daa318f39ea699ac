# linalg f64 qr 11x17 pivoting round_trip grad(0)
# wrong: 110 of 187 elements wrong: 6.0406685593922989 at [0, 0], not -4
import os
os.environ.update({'JAX_ENABLE_X64': '1'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

REPEAT = 262139
def noise(index: np.ndarray, seed: int) -> np.ndarray:
    z = (index.astype("u8") + np.uint64(seed << 29)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return ((z ^ z >> np.uint64(29)) >> np.uint64(1)).astype("i8")
def make_arranged(stack: np.ndarray, shape: tuple, dtype: np.dtype, axes: tuple, scale: float) -> np.ndarray:
    batch = [size for axis, size in enumerate(shape) if axis not in axes]
    array = (stack * scale).reshape(*batch, *stack.shape[1:])
    return np.array(np.moveaxis(array, range(len(batch), len(shape)), axes), dtype, order="C")
def make_rotated(spectrum: np.ndarray, rows: int, columns: int, is_complex: bool, seed: int, form: str) -> np.ndarray:
    # Plane rotations need no library, and so give the same bits on every machine.
    def rotated(a: np.ndarray, salt: int) -> np.ndarray:
        count, size, half = len(a), a.shape[1], a.shape[1] // 2
        for stage in range(size.bit_length() + 2):
            order = np.argsort(noise(np.arange(size), seed * 64 + salt + stage))
            t = 0.2 + noise(np.arange(count * half), seed * 64 + salt + stage).reshape(count, half, 1) % 997 / 2000
            c, s = (1 - t * t) / (1 + t * t), 2 * t / (1 + t * t) * (1j if is_complex and stage % 2 else 1)
            x, y = a[:, order[:half]], a[:, order[half : 2 * half]]
            a[:, order[:half]], a[:, order[half : 2 * half]] = c * x + s * y, c * y - s.conj() * x
        return a.conj().swapaxes(1, 2)

    place = np.arange(min(rows, columns))
    a = np.zeros((len(spectrum), rows, columns), complex if is_complex else float)
    a[:, place, place] = spectrum if form == "definite" else spectrum * (1 - 2 * (place % 3 == 1))
    if form == "general":
        return rotated(rotated(a * (0.6 + 0.8j if is_complex else 1), 0), 32)
    a = rotated(rotated(a, 0), 0)
    return (a + a.conj().swapaxes(1, 2)) / 2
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
a = make_arranged(make_rotated(make_spectrum(1, 11, 'well conditioned', 53), 11, 17, False, 15085569, 'general'), (11, 17), jnp.float64, (0, 1), 1.0)
g1 = data((11, 17), jnp.float64, 2733350551, 1, 7, signed=True)

def f(a):
    return (lambda q, r, p: jnp.take_along_axis(jnp.einsum('...ij,...kj,...kl,...lz->...iz', q, q.conj(), q, jnp.triu(r), precision='highest'), jnp.argsort(p)[..., None, :], -1))(*lax.linalg.qr(a, full_matrices=False, pivoting=True))
def f1(a, g1):
    return jax.vjp(lambda a: f(a), a)[1](g1)[0]
run = jax.jit(f1)

result = run(a, g1)
got = np.asarray(result)[[0, 0, 0, 0, 0], [0, 1, 3, 6, 7]].astype(float)  # Some of the wrong elements.
want = np.array([-4, -7, -1, 1, 1], float)
np.testing.assert_allclose(got[0], want[0], rtol=0, atol=3.5128871451533713e-13, err_msg='WRONG RESULT')
