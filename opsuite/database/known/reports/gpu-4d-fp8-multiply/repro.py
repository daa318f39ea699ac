# conv f8e4m3fn 1x1x2x2x2x2 * 1x1x1x1x1x1 stride=1,1,2,1
# error: JaxRuntimeError: UNKNOWN: <unknown>:0: error: loc(callsite("wrapped_convolution" at "wrapped_convolution")): failed to legalize operation 'arith.mulf' that was explicitly marked illegal: %25 = 
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

x = np.ones((1, 1, 2, 2, 2, 2), jnp.float8_e4m3fn)
w = np.ones((1, 1, 1, 1, 1, 1), jnp.float8_e4m3fn)

def f(x, w):
    return lax.conv_general_dilated(x, w, (1, 1, 2, 1), ((0, 0), (0, 0), (0, 0), (0, 0)))
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
