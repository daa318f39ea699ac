# conv f8e4m3b11fnuz->f32 2x2x2x2x2x1 * 2x2x1x1x1x1 stride=3,3,3,3 input_dilation=4,4,4,4
# error: refused at some sizes or neighbours only: JaxRuntimeError: INTERNAL: All backends failed to find supported configs: - INTERNAL: Unsupported datatype
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

x = np.ones((2, 2, 2, 2, 2, 1), jnp.float8_e4m3b11fnuz)
w = np.ones((2, 2, 1, 1, 1, 1), jnp.float8_e4m3b11fnuz)

def f(x, w):
    return lax.conv_general_dilated(x, w, (3, 3, 3, 3), ((0, 0), (0, 0), (0, 0), (0, 0)), lhs_dilation=(4, 4, 4, 4), preferred_element_type=jnp.float32)
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
