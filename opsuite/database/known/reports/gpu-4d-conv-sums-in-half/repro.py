# conv f16 1x1x6x8x7x8 * 2x1x6x7x5x5 stride=1,1,2,1
# wrong: 1 of 32 elements wrong: 6840 at [0, 1, 0, 1, 0, 1], not 6598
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
x = data((1, 1, 6, 8, 7, 8), jnp.float16, 2488784650, 2, 2)
w = data((2, 1, 6, 7, 5, 5), jnp.float16, 82365083, 2, 2)

def f(x, w):
    return lax.conv_general_dilated(x, w, (1, 1, 2, 1), ((0, 0), (0, 0), (0, 0), (0, 0)))
run = jax.jit(f)

result = run(x, w)
got = np.asarray(result).astype(float)
want = np.array([6626, 6584, 6538, 6536, 6608, 6612, 6557, 6572, 6636, 6610, 6554, 6586, 6613, 6614, 6558, 6578, 6622,
    6604, 6548, 6526, 6624, 6614, 6583, 6564, 6643, 6598, 6577, 6581, 6623, 6623, 6581, 6572], float).reshape((1, 2, 1,
    2, 2, 4))
np.testing.assert_allclose(got[(0, 1, 0, 1, 0, 1)], want[(0, 1, 0, 1, 0, 1)], rtol=0, atol=211.76917864173453, err_msg='WRONG RESULT')
