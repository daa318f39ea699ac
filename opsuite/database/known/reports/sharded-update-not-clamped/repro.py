# expand f32 3 to 3 along 0 dynamic_update@out grad(0) sharded(out[0] on 3 auto)
# wrong: 1 of 3 elements wrong: -2 at [1], not 3
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=3'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1, 7, -3], jnp.float32)
u1 = np.array([-1, -5, 1, -4], jnp.float32)
g1 = np.array([-6, 3, 3, -2], jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.devices()[:3]).reshape((3,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x, u1):
    t1 = lax.broadcast_in_dim(x, (3,), (0,))
    t2 = lax.with_sharding_constraint(t1, sharded('i'))
    return lax.dynamic_update_slice_in_dim(u1, t2, lax.optimization_barrier(jnp.array(2)), 0)
def f1(x, u1, g1):
    return jax.vjp(lambda x: f(x, u1), x)[1](g1)[0]
run = jax.jit(f1)

result = run(x, u1, g1)
got = np.asarray(result).astype(float)
want = np.array([3, 3, -2], float)
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
