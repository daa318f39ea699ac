# conv f32 1x3 * 3x1 feature_groups=3 sharded(out[1] on 2 auto)
# error: JaxRuntimeError: INVALID_ARGUMENT: Expected output feature dimension (value 2) to be divisible by feature_group_count (value 3); got <conv>(f32[1,3], f32[2,1])
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1, 3), jnp.float32)
w = np.ones((3, 1), jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]).reshape((2,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x, w):
    t2 = lax.conv_general_dilated(x, w, (), (), feature_group_count=3)
    return lax.with_sharding_constraint(t2, sharded(None, 'i'))
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
