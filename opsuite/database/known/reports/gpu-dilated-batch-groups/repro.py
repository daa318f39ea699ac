# conv f32 2x1x1 * 2x1x1 input_dilation=2 batch_groups=2
# error: JaxRuntimeError: INTERNAL: All backends failed to find supported configs: - UNKNOWN: CUDNN_STATUS_BAD_PARAM
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

x = np.ones((2, 1, 1), jnp.float32)
w = np.ones((2, 1, 1), jnp.float32)

def f(x, w):
    return lax.conv_general_dilated(x, w, (1,), ((0, 0),), lhs_dilation=(2,), batch_group_count=2)
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
