# dot s8->f32 2x2 @ 2x2 ab,bc->ac
# crash: SIGSEGV while compiling
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

a = np.ones((2, 2), jnp.int8)
b = np.ones((2, 2), jnp.int8)

def f(a, b):
    return lax.dot_general(a, b, (((1,), (0,)), ((), ())), preferred_element_type=jnp.float32)
run = jax.jit(f)

result = run(a, b)
jax.block_until_ready(result)
