# dot f32 4 @ 4 a,a-> pad(amount=2,low=1,high=2)@in0 sharded(in1[0] on 2 auto)
# error: JaxRuntimeError: INVALID_ARGUMENT: Cannot infer shape for dot operation: f32[1] <dot> f32[2]. Contracting dimension sizes are not compatible.
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

a = np.ones((1,), jnp.float32)
b = np.ones((4,), jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:2]).reshape((2,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(a, b):
    t2 = lax.pad(a, jnp.full((), 0, jnp.float32), ((1, 2, 1),))
    t4 = lax.with_sharding_constraint(b, sharded('i'))
    return lax.dot_general(t2, t4, (((0,), (0,)), ((), ())))
run = jax.jit(f)

result = run(a, b)
jax.block_until_ready(result)
