# dot f32 1 @ 1 a,a-> precision=BF16_BF16_F32_X6
# error: refused at some sizes or neighbours only: JaxRuntimeError: INVALID_ARGUMENT: Algorithm not supported by the ElementalDotEmitter: ALG_DOT_BF16_BF16_F32_X6
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

a = np.ones((1,), jnp.float32)
b = np.ones((1,), jnp.float32)

def f(a, b):
    return lax.dot_general(a, b, (((0,), (0,)), ((), ())), precision='BF16_BF16_F32_X6')
run = jax.jit(f)

result = run(a, b)
jax.block_until_ready(result)
