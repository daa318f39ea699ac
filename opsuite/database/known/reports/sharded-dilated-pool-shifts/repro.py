# pool f32 sum 43 window=1 input_dilation=2 sharded(out[0] on 2 auto)
# wrong: 42 of 85 elements wrong: -4 at [43], not 0
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1, 7, -3, 1, 7, -4, 6, 4, 5, 4, 2, -7, 6, 7, -6, -4, 6, -2, -2, 4, -1, -4, 5, -1, 5, -4, 3, -1, -5, 6, 4,
    7, -6, -2, -2, -5, 5, 5, -5, 4, 2, 5, 6], jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:2]).reshape((2,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x):
    t1 = lax.reduce_window(x, np.array(0, jnp.float32), lax.add, (1,), (1,), ((0, 0),), (2,), (1,))
    return lax.with_sharding_constraint(t1, sharded('i'))
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([1, 0, 7, 0, -3, 0, 1, 0, 7, 0, -4, 0, 6, 0, 4, 0, 5, 0, 4, 0, 2, 0, -7, 0, 6, 0, 7, 0, -6, 0, -4, 0, 6, 0,
    -2, 0, -2, 0, 4, 0, -1, 0, -4, 0, 5, 0, -1, 0, 5, 0, -4, 0, 3, 0, -1, 0, -5, 0, 6, 0, 4, 0, 7, 0, -6, 0, -2, 0, -2,
    0, -5, 0, 5, 0, 5, 0, -5, 0, 4, 0, 2, 0, 5, 0, 6], float)
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
