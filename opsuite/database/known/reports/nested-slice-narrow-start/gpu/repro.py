# graph f32 (f32[413], s32[], s8[]) dynamic_slice dynamic_slice
# wrong: 1 of 1 elements wrong: 0.00205213297 at [0], not -0.0745971799
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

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
x3 = data((413,), jnp.float32, 3304661888, 8388608, 8388608, True, 1.1920928955078125e-07, 13, 1, 0, 8)
x1 = np.array([230], jnp.int32).reshape(())
x2 = np.array([1], jnp.int8).reshape(())

def f(x3, x1, x2):
    t3 = lax.dynamic_slice_in_dim(x3, x1, 2, 0)
    return lax.dynamic_slice_in_dim(t3, x2, 1, 0)
run = jax.jit(f)

result = run(x3, x1, x2)
got = np.asarray(result).astype(float)
want = np.array([-0.07459717988967896], float)
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
