# conv bf16->f32 1x1x2 * 1x1x1 high=1 sharded(in0[2] on 2 auto)
# error: JaxRuntimeError: INTERNAL: during context [hlo verifier]: Seen floating point types of different precisions in %pad = bf16[1,1,3]{2,1,0} pad(%concatenate, %constant), padding=0_0x0_0x0_1, metad
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1, 1, 2), jnp.bfloat16)
w = np.ones((1, 1, 1), jnp.bfloat16)

mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]).reshape((2,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x, w):
    t1 = lax.with_sharding_constraint(x, sharded(None, None, 'i'))
    return lax.conv_general_dilated(t1, w, (1,), ((0, 1),), preferred_element_type=jnp.float32)
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
