# conv f32 1x1x21 * 1x1x5 stride=2 kernel_dilation=4 grad(0) sharded(out[2] on 2 auto)
# wrong: 10 of 21 elements wrong: -6 at [0, 0, 11], not 0
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([3, 3, -2, 3, 3, -2, 2, 2, 2, 1, 3, -2, 3, 1, -3, -2, 2, -1, -2, 3, -3], jnp.float32).reshape((1, 1, 21))
w = np.array([-1, 2, -3, -2, 1], jnp.float32).reshape((1, 1, 5))
g1 = np.array([-2, 2, 3], jnp.float32).reshape((1, 1, 3))

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:2]).reshape((2,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x, w):
    t2 = lax.conv_general_dilated(x, w, (2,), ((0, 0),), rhs_dilation=(4,))
    return lax.with_sharding_constraint(t2, sharded(None, None, 'i'))
def f1(x, w, g1):
    return jax.vjp(lambda x: f(x, w), x)[1](g1)[0]
run = jax.jit(f1)

result = run(x, w, g1)
got = np.asarray(result).astype(float)
want = np.array([2, 0, -2, 0, -7, 0, 4, 0, 12, 0, -6, 0, -5, 0, -4, 0, -8, 0, 2, 0, 3], float).reshape((1, 1, 21))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
