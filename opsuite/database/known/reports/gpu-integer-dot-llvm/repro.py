# dot s32->f32 2x2 @ 2x2 ab,bc->ac
# error: JaxRuntimeError: INTERNAL: RET_CHECK failure (external/xla+/xla/backends/gpu/codegen/emitters/mlir_kernel_emitter.cc:686) llvm_module != nullptr Failed to translate module to LLVM IR.
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

a = np.ones((2, 2), jnp.int32)
b = np.ones((2, 2), jnp.int32)

def f(a, b):
    return lax.dot_general(a, b, (((1,), (0,)), ((), ())), preferred_element_type=jnp.float32)
run = jax.jit(f)

result = run(a, b)
jax.block_until_ready(result)
