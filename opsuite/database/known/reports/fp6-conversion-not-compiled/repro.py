# accuracy f6e2m3fn->f32 convert_element_type at 1
# error: JaxRuntimeError: INTERNAL: RET_CHECK failure (external/xla+/xla/backends/cpu/codegen/fusion_compiler.cc:614) llvm_module != nullptr Failed to translate module to LLVM IR.
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1,), jnp.float6_e2m3fn)

def f(x):
    return lax.convert_element_type(x, jnp.float32)
run = jax.jit(f)

result = run(x)
jax.block_until_ready(result)
