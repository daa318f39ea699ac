# graph f32 (f32[1,1]{_,_}, s32[1,1], f32[1,1]) scatter_apply(fill)[digamma digamma add] on 2x2
# crash: SIGABRT: computation_partitioner.cc:269: Check failed: operand_maps.size() == 1 (0 vs. 1) 
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=4'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x0 = np.ones((1, 1), jnp.float32)
x1 = np.ones((1, 1), jnp.int32)
x2 = np.ones((1, 1), jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:4]).reshape((2, 2)), ('i', 'j'))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x0, x1, x2):
    x0 = lax.with_sharding_constraint(x0, sharded(None, None))
    def body_t3(x0):
        t0 = lax.digamma(x0)
        t1 = lax.digamma(t0)
        return [jnp.full((), 1, jnp.float32) + t1]
    return lax.scatter_apply(x0, x1, lambda x: body_t3(x)[0], lax.ScatterDimensionNumbers((1,), (1,), (0,)), mode='fill', update_shape=(1, 1))
run = jax.jit(f)

result = run(x0, x1, x2)
jax.block_until_ready(result)
