# graph f32 (f32[1]) reduce_window{i} on 2
# wrong: 1 of 2 elements wrong, data where zeros belong: 6 at [0], not 0
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x0 = np.array([6], jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:2]).reshape((2,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x0):
    return lax.with_sharding_constraint(lax.reduce_window(x0, np.array(0, jnp.float32), lax.add, (1,), (1,), ((1, 0),), (2,), (1,)), sharded('i'))
run = jax.jit(f)

result = run(x0)
got = np.asarray(result).astype(float)
want = np.array([0, 6], float)
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
