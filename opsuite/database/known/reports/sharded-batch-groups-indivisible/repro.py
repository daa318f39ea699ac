# conv f32 4x1 * 2x1 batch_groups=2 sharded(out[1] on 2 auto)
# error: JaxRuntimeError: INVALID_ARGUMENT: Expected output feature dimension size (value 1) to be a multiple of batch group count 2; got <conv>(f32[4,1], f32[1,1])
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((4, 1), jnp.float32)
w = np.ones((2, 1), jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]).reshape((2,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x, w):
    t1 = lax.with_sharding_constraint(x, sharded(None, None))
    t3 = lax.conv_general_dilated(t1, w, (), (), batch_group_count=2)
    return lax.with_sharding_constraint(t3, sharded(None, 'i'))
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
