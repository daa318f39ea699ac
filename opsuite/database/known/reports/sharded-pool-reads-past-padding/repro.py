# pool f32 sum 1 window=1 stride=2 low=1 sharded(out[0] on 2 auto)
# wrong: 1 of 1 elements wrong, data where zeros belong: 1 at [0], not 0
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1], jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:2]).reshape((2,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x):
    t1 = lax.reduce_window(x, np.array(0, jnp.float32), lax.add, (1,), (2,), ((1, 0),))
    return lax.with_sharding_constraint(t1, sharded('i'))
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([0], float)
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
