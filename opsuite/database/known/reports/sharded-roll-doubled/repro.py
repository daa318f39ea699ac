# expand f32 3 to 3 along 0 roll@in0 sharded(in0[0] on 2x2 auto)
# wrong: 3 of 3 elements wrong, scaled by 2: -6 at [0], not -3
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=4'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1, 7, -3], jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.devices()[:4]).reshape((2, 2)), ('i', 'j'))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x):
    t1 = lax.slice_in_dim(x, 2, 3, 1, axis=0)
    t2 = lax.slice_in_dim(x, 0, 2, 1, axis=0)
    t3 = lax.concatenate([t1, t2], 0)
    t4 = lax.with_sharding_constraint(t3, sharded('i'))
    return lax.broadcast_in_dim(t4, (3,), (0,))
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([-3, 1, 7], float)
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
