# conv bf16,f16->f64 10x2x4x2 * 20x2x4x2 stride=1,2 low=11,1 high=10,11 kernel_dilation=2,3 batch_groups=5 sharded(in0[1],in1[3],out[3],out[1] on 2x2 auto)
# hang: no answer after 15 s of compiling
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=4', 'JAX_ENABLE_X64': '1'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
import faulthandler; faulthandler.dump_traceback_later(15, exit=True)

x = np.ones((10, 2, 4, 2), jnp.bfloat16)
w = np.ones((20, 2, 4, 2), jnp.float16)

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:4]).reshape((2, 2)), ('i', 'j'))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x, w):
    t1 = lax.with_sharding_constraint(x, sharded(None, 'j', None, None))
    t3 = lax.with_sharding_constraint(w, sharded(None, None, None, 'i'))
    t4 = lax.convert_element_type(t1, jnp.float64)
    t5 = lax.convert_element_type(t3, jnp.float64)
    t6 = lax.conv_general_dilated(t4, t5, (1, 2), ((11, 10), (1, 11)), rhs_dilation=(2, 3), batch_group_count=5, preferred_element_type=jnp.float64)
    return lax.with_sharding_constraint(t6, sharded(None, 'j', None, 'i'))
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
