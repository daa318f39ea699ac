# scaled_dot f8e5m2->bf16 64x33 @ 129x64 ba,cb->ac lhs_scale=f8e8m0fnu/32 rhs_scale=f8e8m0fnu/32
# wrong: 1419 of 4257 elements wrong: 131072 at [0, 1], not inf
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
a = data((64, 33), jnp.float8_e5m2, 3306544880, 1, 1, True, 1, 1, 1, 0, 0)
b = np.asarray(data((129, 64), jnp.float8_e5m2, 1545375562, 1, 1, True, 1, 1, 1, 0, 0).astype(float) * np.where(np.arange(8256).reshape((129, 64)) % 193 == 89, np.inf, 1)).astype(jnp.float8_e5m2)
a_scale = np.array([1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1,
    2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2],
    jnp.float8_e8m0fnu).reshape((2, 33))
b_scale = np.asarray(2.0 ** (sum(np.ix_(*(np.cumsum(1 + noise(np.arange(n), 2221078690 + i) % 1) for i, n in enumerate((129, 2))))) % 2 + 0)).astype(jnp.float8_e8m0fnu)

def f(a, b, a_scale, b_scale):
    return lax.scaled_dot(a, b, lhs_scale=a_scale, rhs_scale=b_scale, dimension_numbers=(((0,), (1,)), ((), ())))
run = jax.jit(f)

result = run(a, b, a_scale, b_scale)
got = np.asarray(result)[[0, 0, 0, 0, 0], [1, 4, 7, 10, 13]].astype(float)  # Some of the wrong elements.
want = np.array([np.inf, -np.inf, np.inf, np.inf, np.inf], float)
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
