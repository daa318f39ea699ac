# dot f32->c64 2x2 @ 2x2 ab,bc->ac
# error: JaxRuntimeError: INTERNAL: GEMM is not supported by cublasLt and legacy cublas fallback is removed.
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

a = np.ones((2, 2), jnp.float32)
b = np.ones((2, 2), jnp.float32)

def f(a, b):
    return lax.dot_general(a, b, (((1,), (0,)), ((), ())), preferred_element_type=jnp.complex64)
run = jax.jit(f)

result = run(a, b)
jax.block_until_ready(result)
