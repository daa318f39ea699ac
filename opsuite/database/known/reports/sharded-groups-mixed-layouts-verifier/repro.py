# conv f32 1x3x1x1 * 3x1x1x1 NCHW,OIHW,NHWC feature_groups=3 sharded(in1[0] on 3 explicit)
# error: JaxRuntimeError: INTERNAL: during context [hlo verifier]: Expected instruction to have shape equal to f32[1,1,1,1], actual shape is f32[1,1,1,3]: %conv_general_dilated.4 = f32[1,1,1,3]{3,2,1,0}
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=3'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1, 3, 1, 1), jnp.float32)
w = np.ones((3, 1, 1, 1), jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.devices()[:3]).reshape((3,)), ('i',), axis_types=(jax.sharding.AxisType.Explicit,) * 1)
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x, w):
    t2 = jax.sharding.reshard(w, sharded('i', None, None, None))
    return lax.conv_general_dilated(x, t2, (1, 1), ((0, 0), (0, 0)), dimension_numbers=('NCHW', 'OIHW', 'NHWC'), feature_group_count=3, out_sharding=sharded(None, None, None, None))
run = jax.jit(f)

with jax.set_mesh(mesh):
    result = run(jax.device_put(x, sharded()), jax.device_put(w, sharded()))
    jax.block_until_ready(result)
