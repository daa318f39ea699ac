# expand f8e4m3fn 1 to 1x1 along 0 sharded(in0[0] on 2 auto)
# error: JaxRuntimeError: INTERNAL: RET_CHECK failure (external/xla/xla/service/cpu/cpu_compiler.cc:883) !llvm::verifyModule(llvm_module, &err_stream) Invalid LLVM IR before optimizations: Floating-poin
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1,), jnp.float8_e4m3fn)

mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]).reshape((2,)), ('i',))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x):
    t1 = lax.with_sharding_constraint(x, sharded('i'))
    return lax.broadcast_in_dim(t1, (1, 1), (0,))
run = jax.jit(f)

result = run(x)
jax.block_until_ready(result)
