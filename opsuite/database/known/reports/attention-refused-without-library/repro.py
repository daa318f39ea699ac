# attention bf16 1x1x1x1 over 1x1x1x1 compiler_setting=no_library_fusions
# error: refused at some sizes or neighbours only: JaxRuntimeError: UNIMPLEMENTED: Dot with multiple contracting dimensions is not implemented.
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

q = np.ones((1, 1, 1, 1), jnp.bfloat16)
k = np.ones((1, 1, 1, 1), jnp.bfloat16)
v = np.ones((1, 1, 1, 1), jnp.bfloat16)

def f(q, k, v):
    return jax.nn.dot_product_attention(q, k, v)
run = jax.jit(f, compiler_options={'xla_cpu_experimental_ynn_fusion_type': ''})

result = run(q, k, v)
jax.block_until_ready(result)
