# conv s8 1x56x36x4 * 1x56x1x1 constant(0,data) constant(1,data)
# wrong: 1 of 144 elements wrong: -128 at [0, 0, 31, 2], not 126
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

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
x = data((1, 56, 36, 4), jnp.int8, 994900680, 1, 3, True, 1, 1, 1, 0, 0)
w = np.array([1, 1, -2, -3, 1, 3, 3, 2, 2, -2, 1, -3, -2, -1, -1, 1, 1, 1, 3, 3, -1, 2, -1, 2, -1, 3, 2, 2, -3, -3, -2,
    1, -1, 1, 2, 3, 2, 2, 1, -2, -2, 3, -3, 3, -2, 2, -1, -3, 3, 3, -3, -1, 2, 1, -3, 1], jnp.int8).reshape((1, 56, 1,
    1))

def f():
    return lax.conv_general_dilated(jnp.asarray(x), jnp.asarray(w), (1, 1), ((0, 0), (0, 0)))
run = jax.jit(f)

result = run()
got = np.asarray(result)[[0], [0], [31], [2]].astype(int)  # Some of the wrong elements.
want = np.array([126], int)
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
