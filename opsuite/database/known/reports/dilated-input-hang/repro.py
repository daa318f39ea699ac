# conv f32 1x1x2x2 * 1x1x2x3 low=0,-1 high=2,3 input_dilation=2,1
# hang: no answer after 15 s of compiling
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
import faulthandler; faulthandler.dump_traceback_later(15, exit=True)

x = np.ones((1, 1, 2, 2), jnp.float32)
w = np.ones((1, 1, 2, 3), jnp.float32)

def f(x, w):
    return lax.conv_general_dilated(x, w, (1, 1), ((0, 2), (-1, 3)), lhs_dilation=(2, 1))
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
