# conv f32 1x0 * 2x0 vmap(1,axes=(2,),size=2) sharded(in1[0] on 2 explicit)
# error: IndexError: list index out of range
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1, 0), jnp.float32)
w = np.ones((2, 0, 2), jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:2]).reshape((2,)), ('i',), axis_types=(jax.sharding.AxisType.Explicit,) * 1)
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x, w):
    t2 = jax.sharding.reshard(w, sharded('i', None))
    t3 = lax.conv_general_dilated(x, t2, (), (), out_sharding=sharded(None, None))
    return jax.sharding.reshard(t3, sharded(None, None))
def f1(x, w):
    return jax.vmap(f, (None, 2), 0)(x, w)
run = jax.jit(f1)

with jax.set_mesh(mesh):
    result = run(jax.device_put(x, sharded()), jax.device_put(w, sharded()))
    jax.block_until_ready(result)
