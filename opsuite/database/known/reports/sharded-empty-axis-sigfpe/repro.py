# conv f32 1x1x0 * 1x1x1 high=1 sharded(out[2] on 2 auto)
# crash: SIGFPE while compiling
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1, 1, 0), jnp.float32)
w = np.ones((1, 1, 1), jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:2]).reshape((2,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x, w):
    t2 = lax.conv_general_dilated(x, w, (1,), ((0, 1),))
    return lax.with_sharding_constraint(t2, sharded(None, None, 'i'))
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
