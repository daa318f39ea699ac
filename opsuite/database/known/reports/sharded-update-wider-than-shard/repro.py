# graph f32 (f32[5]{i}, f32[4]) dynamic_update_slice on 2
# error: JaxRuntimeError: INVALID_ARGUMENT: during context [hlo verifier]: Update dim size 4 greater than dynamic slice dimension: 3.
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x1 = np.ones((5,), jnp.float32)
x0 = np.ones((4,), jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:2]).reshape((2,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x1, x0):
    x1 = lax.with_sharding_constraint(x1, sharded('i'))
    return lax.dynamic_update_slice_in_dim(x1, x0, jnp.full((), -2, jnp.int32), 0, allow_negative_indices=False)
run = jax.jit(f)

result = run(x1, x0)
jax.block_until_ready(result)
