# pool f8e4m3fn min 1 window=2 high=1 jvp(0) sharded(out[0] on 2 auto)
# wrong: 1 of 1 elements wrong, zero: 0 at [0], not -5
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1], jnp.float8_e4m3fn)
d1x = np.array([-5], jnp.float8_e4m3fn)

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:2]).reshape((2,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x):
    t1 = lax.reduce_window(x, np.array(448.0, jnp.float8_e4m3fn), lax.min, (2,), (1,), ((0, 1),))
    return lax.with_sharding_constraint(t1, sharded('i'))
def f1(x, d1x):
    return jax.jvp(lambda x: f(x), [x], [d1x])[1]
run = jax.jit(f1)

result = run(x, d1x)
got = np.asarray(result).astype(float)
want = np.array([-5], float)
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
