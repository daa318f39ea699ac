# conv f32 1x1x5 * 1x1x7 input_dilation=2 sharded(out[2] on 3 auto)
# wrong: 1 of 3 elements wrong: 12 at [0, 0, 1], not 4
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=3'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([3, 3, -2, 3, 3], jnp.float32).reshape((1, 1, 5))
w = np.array([-1, 2, -3, -2, 1, -2, 2], jnp.float32).reshape((1, 1, 7))

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:3]).reshape((3,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x, w):
    t2 = lax.conv_general_dilated(x, w, (1,), ((0, 0),), lhs_dilation=(2,))
    return lax.with_sharding_constraint(t2, sharded(None, None, 'i'))
run = jax.jit(f)

result = run(x, w)
got = np.asarray(result).astype(float)
want = np.array([-8, 4, 12], float).reshape((1, 1, 3))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
