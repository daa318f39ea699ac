# pool f32 sum 8x9x9 window=1x9x3 VALID stride=1,2,3 grad(0) sharded(in0[1],out[1] on 4 auto)
# wrong: 72 of 648 elements wrong, zero: 0 at [0, 8, 0], not -5
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=4'})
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
x = data((8, 9, 9), jnp.float32, 292977404, 1, 7, signed=True)
g1 = np.array([-5, -4, 6, 7, 5, -7, 5, 6, -2, 7, 4, -5, 6, -5, 2, -1, -2, 6, -7, 2, 1, -4, -5, 2],
    jnp.float32).reshape((8, 1, 3))

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:4]).reshape((4,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x):
    t1 = lax.with_sharding_constraint(x, sharded(None, 'i', None))
    t2 = lax.reduce_window(t1, np.array(0, jnp.float32), lax.add, (1, 9, 3), (1, 2, 3), 'VALID')
    return lax.with_sharding_constraint(t2, sharded(None, 'i', None))
def f1(x, g1):
    return jax.vjp(lambda x: f(x), x)[1](g1)[0]
run = jax.jit(f1)

result = run(x, g1)
got = np.asarray(result)[[0, 0, 0, 0, 0], [8, 8, 8, 8, 8], [0, 1, 2, 3, 4]].astype(float)  # Some of the wrong elements.
want = np.array([-5, -5, -5, -4, -4], float)
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
