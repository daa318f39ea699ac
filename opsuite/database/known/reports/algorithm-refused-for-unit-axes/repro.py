# dot f32 1x1 @ 1x1x1x1 ab,bcde->acde precision=BF16_BF16_F32_X3
# error: refused at some sizes or neighbours only: JaxRuntimeError: UNIMPLEMENTED: Dot with multiple contracting dimensions is not implemented.
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

a = np.ones((1, 1), jnp.float32)
b = np.ones((1, 1, 1, 1), jnp.float32)

def f(a, b):
    return lax.dot_general(a, b, (((1,), (0,)), ((), ())), precision='BF16_BF16_F32_X3')
run = jax.jit(f)

result = run(a, b)
jax.block_until_ready(result)
