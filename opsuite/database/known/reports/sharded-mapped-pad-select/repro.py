# graph f32 (f32[1], f32[]) pad{i} on 2 vmap(0,1)
# error: JaxRuntimeError: INVALID_ARGUMENT: during context [hlo verifier]: Operands to select must be the same shape; got f32[1,1] and f32[1,2].
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x4 = np.ones((1, 1), jnp.float32)
x1 = np.ones((1,), jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:2]).reshape((2,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x4, x1):
    return lax.with_sharding_constraint(lax.pad(x4, x1, ((0, 2, 1),)), sharded('i'))
def f1(x4, x1):
    return jax.vmap(f, (0, 0), 0)(x4, x1)
run = jax.jit(f1)

result = run(x4, x1)
jax.block_until_ready(result)
