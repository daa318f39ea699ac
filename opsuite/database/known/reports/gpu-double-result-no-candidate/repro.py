# dot f32->f64 4x5x2 @ 2x2 abc,cd->abd matmul@in0
# error: JaxRuntimeError: INTERNAL: No candidates could be compiled.
import os
os.environ.update({'JAX_ENABLE_X64': '1'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

a = np.ones((4, 1, 2), jnp.float32)
u1 = np.ones((1, 5), jnp.float32)
b = np.ones((2, 2), jnp.float32)

def f(a, u1, b):
    t2 = lax.dot_general(a, u1, (((1,), (0,)), ((), ())))
    t3 = lax.transpose(t2, (0, 2, 1))
    return lax.dot_general(t3, b, (((2,), (0,)), ((), ())), preferred_element_type=jnp.float64)
run = jax.jit(f)

result = run(a, u1, b)
jax.block_until_ready(result)
