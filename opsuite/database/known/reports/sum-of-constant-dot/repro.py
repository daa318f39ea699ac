# dot f32 69x10x2 @ 69x2x6 abc,acd->abd sum@out constant(1,splat)
# wrong: 60 of 60 elements wrong: 11 at [0, 0], not 27
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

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
a = data((69, 10, 2), jnp.float32, 1947945454, 1, 3, signed=True)
b = data((69, 2, 6), jnp.float32, 3977386068, 1, 1)

def f(a):
    t2 = lax.dot_general(a, jnp.asarray(b), (((2,), (1,)), ((0,), (0,))))
    return jnp.sum(t2, (0,), dtype=t2.dtype)
run = jax.jit(f)

result = run(a)
got = np.asarray(result).astype(float)
want = np.array([27, 27, 27, 27, 27, 27, 15, 15, 15, 15, 15, 15, 15, 15, 15, 15, 15, 15, -22, -22, -22, -22, -22, -22, -41,
    -41, -41, -41, -41, -41, 38, 38, 38, 38, 38, 38, -2, -2, -2, -2, -2, -2, -28, -28, -28, -28, -28, -28, 2, 2, 2, 2,
    2, 2, 1, 1, 1, 1, 1, 1], float).reshape((10, 6))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
