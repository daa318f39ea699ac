# conv f32 4x1x1 * 2x1x1 input_dilation=2 batch_groups=2 sharded(in0[1],in1[0] on 4 auto)
# crash: SIGABRT: convolution_handler.cc:1030: Check failed: new_input_batch_size % new_output_batch_size == 0 (1 vs. 0) 
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=4'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((4, 1, 1), jnp.float32)
w = np.ones((2, 1, 1), jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.devices()[:4]).reshape((4,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x, w):
    t1 = lax.with_sharding_constraint(x, sharded(None, 'i', None))
    t3 = lax.with_sharding_constraint(w, sharded('i', None, None))
    return lax.conv_general_dilated(t1, t3, (1,), ((0, 0),), lhs_dilation=(2,), batch_group_count=2)
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
