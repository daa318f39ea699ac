# conv c64->c128 1x1x3x4 * 1x1x2x2 stride=1,7 low=1,2 high=2,6 kernel_dilation=2,2
# hang: no answer after 3 s of compiling
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'JAX_ENABLE_X64': '1'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
import faulthandler; faulthandler.dump_traceback_later(3, exit=True)

x = np.ones((1, 1, 3, 4), jnp.complex64)
w = np.ones((1, 1, 2, 2), jnp.complex64)

def f(x, w):
    return lax.conv_general_dilated(x, w, (1, 7), ((1, 2), (2, 6)), rhs_dilation=(2, 2), preferred_element_type=jnp.complex128)
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
