# dot f32 1x1 @ 1 ab,b->a precision=F16_F16_F16
# error: refused at some sizes or neighbours only: JaxRuntimeError: INVALID_ARGUMENT: Algorithm not supported by the ElementalIrEmitter: ALG_DOT_F16_F16_F16
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

a = np.ones((1, 1), jnp.float32)
b = np.ones((1,), jnp.float32)

def f(a, b):
    return lax.dot_general(a, b, (((1,), (0,)), ((), ())), precision='F16_F16_F16')
run = jax.jit(f)

result = run(a, b)
jax.block_until_ready(result)
