# conv f32 3x1x4 * 1x1x3 sharded(in1[2] on 2 auto)
# wrong: 1 of 6 elements wrong, NaN: nan at [2, 0, 0], not -1
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([-1, -np.inf, 1, 1, -1, -1, 1, -1, 1, 1, -1, np.inf], jnp.float32).reshape((3, 1, 4))
w = np.array([-1, -1, -1], jnp.float32).reshape((1, 1, 3))

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:2]).reshape((2,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x, w):
    t2 = lax.with_sharding_constraint(w, sharded(None, None, 'i'))
    return lax.conv_general_dilated(x, t2, (1,), ((0, 0),))
run = jax.jit(f)

result = run(x, w)
got = np.asarray(result).astype(float)
want = np.array([np.inf, np.inf, 1, 1, -1, -np.inf], float).reshape((3, 1, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
