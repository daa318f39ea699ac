# conv f8e5m2 1x16x17x11 * 1x16x1x1 stride=9,5
# wrong: 3 of 6 elements wrong: -2 at [0, 0, 1, 0], not -1
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

def noise(index, seed):
    z = (index.astype("u8") + np.uint64(seed << 29)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return ((z ^ z >> np.uint64(29)) >> np.uint64(1)).astype("i8")
def data(shape, dtype, seed, low, span, signed, *more):
    index, (scale, spread, period, phase, holes) = np.arange(min(np.prod(shape, dtype=int), 262139)), more
    parts = []
    for k in (0, 2) if np.dtype(dtype).kind == "c" else (0,):
        z = noise(index, seed * 8 + k)
        x = ((z >> 1) % span + low) * (1 - 2 * (z & signed))
        parts.append(x * scale / 2.0 ** (noise(index, seed * 8 + k + 1) % spread) if scale != 1 else x)
    x = parts[0] + 1j * parts[1] if parts[1:] else parts[0]
    x = x * (noise(index, seed * 8 + 4) % period == phase) if period > 1 else x
    return np.resize((x * (noise(index, seed * 8 + 5) % holes > 0) if holes else x).astype(dtype), shape)
x = data((1, 16, 17, 11), jnp.float8_e5m2, 2490073119, 1, 1, True, 1, 1, 3, 0, 0)
w = np.array([1, 1, 1, 1, 1, -1, -1, 1, -1, 1, 1, -1, 1, -1, -1, -1], jnp.float8_e5m2).reshape((1, 16, 1, 1))

def f(x, w):
    return lax.conv_general_dilated(x, w, (9, 5), ((0, 0), (0, 0)))
run = jax.jit(f)

result = run(x, w)
got = np.asarray(result).astype(float)
want = np.array([0, 5, 2, -1, 3, -2], float).reshape((1, 1, 2, 3))
np.testing.assert_allclose(got[(0, 0, 1, 0)], want[(0, 0, 1, 0)], rtol=0, atol=0.49, err_msg='WRONG RESULT')
