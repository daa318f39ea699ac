# expand f32 2 to 2 along 0 pad(low=3,high=-2)@in0 sharded(in0[0] on 3 auto)
# crash: SIGABRT: shape.cc:254: Check failed: size >= 0 (-2 vs. 0) the 0-th dimension is static and must have size >= 0.
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=3'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1,), jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:3]).reshape((3,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x):
    t2 = lax.pad(x, jnp.full((), 0, jnp.float32), ((3, -2, 0),))
    t3 = lax.with_sharding_constraint(t2, sharded('i'))
    return lax.broadcast_in_dim(t3, (2,), (0,))
run = jax.jit(f)

result = run(x)
jax.block_until_ready(result)
