# fft f32 rfft 4 batch=1 sharded(out[1] on 2 auto)
# error: JaxRuntimeError: INTERNAL: RET_CHECK failure (external/xla+/xla/backends/cpu/runtime/fft_thunk.cc:168) LayoutUtil::IsMonotonicWithDim0Major(input_shape_.layout())
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1, 7, -3, 1], jnp.float32).reshape((1, 4))

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:2]).reshape((2,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x):
    t1 = lax.fft(x, 'rfft', (4,))
    return lax.with_sharding_constraint(t1, sharded(None, 'i'))
run = jax.jit(f)

for result in (run(x) for _ in range(20)):
    jax.block_until_ready(result)
