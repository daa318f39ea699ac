# conv bf16->f32 1x1 * 1x1 grad(0)
# error: TypeError: lax.conv_general_dilated requires arguments to have the same dtypes, got float32, bfloat16.
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1, 1), jnp.bfloat16)
w = np.ones((1, 1), jnp.bfloat16)
g1 = np.ones((1, 1), jnp.float32)

def f(x, w):
    return lax.conv_general_dilated(x, w, (), (), preferred_element_type=jnp.float32)
def f1(x, w, g1):
    return jax.vjp(lambda x: f(x, w), x)[1](g1)[0]
run = jax.jit(f1)

result = run(x, w, g1)
jax.block_until_ready(result)
