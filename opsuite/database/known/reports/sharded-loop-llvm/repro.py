# tiled_expand f32 1x3 to 2x3 view=2x2 tile=1x1 sharded(in0[0],in0[1],in1[1],in1[1],out[0] on 2x2 auto)
# error: JaxRuntimeError: INTERNAL: RET_CHECK failure (external/xla+/xla/backends/cpu/codegen/fusion_compiler.cc:495) llvm_module != nullptr Failed to translate module to LLVM IR.
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=4'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1, 3), jnp.float32)
out = np.ones((3, 4), jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.devices()[:4]).reshape((2, 2)), ('i', 'j'))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x, out):
    t1 = lax.with_sharding_constraint(x, sharded('i', 'j'))
    t3 = lax.with_sharding_constraint(out, sharded(None, ('i', 'j')))
    t4 = jnp.full((), 0, jnp.float32)
    t5 = lax.pad(t1, t4, ((0, 0, 0), (0, 1, 0)))
    t6 = lax.scan(
        lambda whole, at: (lax.dynamic_update_slice(whole, jnp.where(
            (jnp.indices((2, 2)).T + at < np.array((2, 3))).all(-1).T,
            lax.scan(
                lambda view, to: (lax.dynamic_update_slice(view, lax.broadcast_in_dim(
                    lax.dynamic_slice(t5, (at + to) * np.int32((0, 1)), (1, 1)), (1, 1), (0, 1)), to), None),
                jnp.zeros((2, 2), t5.dtype), np.indices((2, 2), np.int32).reshape(2, -1).T * np.int32((1, 1)),
            )[0][:2, :2],
            lax.dynamic_slice(whole, at, (2, 2))), at), None),
        t3, np.indices((1, 2), np.int32).reshape(2, -1).T * np.int32((2, 2)),
    )[0]
    return lax.with_sharding_constraint(t6, sharded('i', None))
run = jax.jit(f)

result = run(x, out)
jax.block_until_ready(result)
