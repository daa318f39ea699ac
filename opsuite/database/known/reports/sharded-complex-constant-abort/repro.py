# expand c64 scalar to 1x2 constant(0,zero) sharded(out[0] on 2 auto)
# crash: SIGABRT: shape.h:847: Check failed: buffer != nullptr ((null) vs. (null)) 
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([0j], jnp.complex64).reshape(())

mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]).reshape((2,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f():
    t1 = lax.broadcast_in_dim(jnp.asarray(x), (1, 2), ())
    return lax.with_sharding_constraint(t1, sharded('i', None))
run = jax.jit(f)

result = run()
jax.block_until_ready(result)
