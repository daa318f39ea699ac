# conv f32 1x1x2x4 * 1x1x3x2 input_dilation=2,2
# crash: SIGABRT: external/xla/xla/hlo/transforms/simplifiers/algebraic_simplifier.cc:583: Non-OK-status: computation->Accept(this)
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1, 1, 2, 4), jnp.float32)
w = np.ones((1, 1, 3, 2), jnp.float32)

def f(x, w):
    return lax.conv_general_dilated(x, w, (1, 1), ((0, 0), (0, 0)), lhs_dilation=(2, 2))
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
