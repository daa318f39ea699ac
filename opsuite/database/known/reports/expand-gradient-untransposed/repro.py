# expand f32 3x2 to 2x3 along 1,0 grad(0)
# error: ValueError: Expected cotangent type float32[3,2] but got float32[2,3]
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((3, 2), jnp.float32)
g1 = np.ones((2, 3), jnp.float32)

def f(x):
    return lax.broadcast_in_dim(x, (2, 3), (1, 0))
def f1(x, g1):
    return jax.vjp(lambda x: f(x), x)[1](g1)[0]
run = jax.jit(f1)

result = run(x, g1)
jax.block_until_ready(result)
