# conv f32 1x1x4 * 1x1x3 input_dilation=2 grad(1) sharded(in1[2] on 3 auto)
# wrong: 1 of 3 elements wrong: -18 at [0, 0, 1], not 12
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=3'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([3, 3, -2, 3], jnp.float32).reshape((1, 1, 4))
w = np.array([-1, 2, -3], jnp.float32).reshape((1, 1, 3))
g1 = np.array([-2, 2, 3, -3, -2], jnp.float32).reshape((1, 1, 5))

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:3]).reshape((3,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x, w):
    t2 = lax.with_sharding_constraint(w, sharded(None, None, 'i'))
    return lax.conv_general_dilated(x, t2, (1,), ((0, 0),), lhs_dilation=(2,))
def f1(x, w, g1):
    return jax.vjp(lambda w: f(x, w), w)[1](g1)[0]
run = jax.jit(f1)

result = run(x, w, g1)
got = np.asarray(result).astype(float)
want = np.array([7, 12, -18], float).reshape((1, 1, 3))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
