# conv s32 1x1x1x1x1x1 * 1x1x1x1x1x1 low=0,7,4,2 high=0,7,3,2 input_dilation=1,1,3,2
# error: refused at some sizes or neighbours only: JaxRuntimeError: UNIMPLEMENTED: Can't lower one or more integer convolutions to idioms supported by CuDNN.
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

x = np.ones((1, 1, 1, 1, 1, 1), jnp.int32)
w = np.ones((1, 1, 1, 1, 1, 1), jnp.int32)

def f(x, w):
    return lax.conv_general_dilated(x, w, (1, 1, 1, 1), ((0, 0), (7, 7), (4, 3), (2, 2)), lhs_dilation=(1, 1, 3, 2))
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
