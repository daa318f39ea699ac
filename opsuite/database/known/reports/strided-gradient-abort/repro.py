# conv f32 1x1x4x3 * 1x1x2x2 stride=2,2 low=1,0 high=1,0 grad(0)
# crash: SIGABRT: algebraic_simplifier.cc:619: Check failed: computation->Accept(this) is OK (INVALID_ARGUMENT: Window dimensions do not match RHS shape:
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1, 1, 4, 3), jnp.float32)
w = np.ones((1, 1, 2, 2), jnp.float32)
g1 = np.ones((1, 1, 3, 1), jnp.float32)

def f(x, w):
    return lax.conv_general_dilated(x, w, (2, 2), ((1, 1), (0, 0)))
def f1(x, w, g1):
    return jax.vjp(lambda x: f(x, w), x)[1](g1)[0]
run = jax.jit(f1)

result = run(x, w, g1)
jax.block_until_ready(result)
