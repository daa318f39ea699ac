# conv s32->f32 1x1x1 * 1x1x1 kernel_dilation=2 sharded(out[2] on 2 auto)
# error: JaxRuntimeError: INTERNAL: during context [hlo verifier]: RET_CHECK failure (external/xla/xla/service/hlo_verifier.cc:1190) SameElementType(broadcast->shape(), operand_shape) %broadcast.2 = s32
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1, 1, 1), jnp.int32)
w = np.ones((1, 1, 1), jnp.int32)

mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]).reshape((2,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x, w):
    t2 = lax.conv_general_dilated(x, w, (1,), ((0, 0),), rhs_dilation=(2,), preferred_element_type=jnp.float32)
    return lax.with_sharding_constraint(t2, sharded(None, None, 'i'))
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
