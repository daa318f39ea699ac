# expand f6e2m3fn 1 to 1 along 0 sharded(out[0] on 3 auto)
# error: refused at some sizes or neighbours only: JaxRuntimeError: UNIMPLEMENTED: AllReduce for datatype 'f6e2m3fn' is not supported
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=3'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1,), jnp.float6_e2m3fn)

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:3]).reshape((3,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x):
    t1 = lax.broadcast_in_dim(x, (1,), (0,))
    return lax.with_sharding_constraint(t1, sharded('i'))
run = jax.jit(f)

result = run(x)
jax.block_until_ready(result)
