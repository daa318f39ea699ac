# conv s32 1x1x1 * 1x1x1 input_dilation=2
# error: JaxRuntimeError: NOT_FOUND: No supported configs found for HLO: %cudnn-conv-bw-input.1 = (s32[1,1,1]{2,1,0}, u8[0]{0}) custom-call(%x.1, %w.1), window={size=1 stride=2}, dim_labels=b0f_o0i->b0f
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

x = np.ones((1, 1, 1), jnp.int32)
w = np.ones((1, 1, 1), jnp.int32)

def f(x, w):
    return lax.conv_general_dilated(x, w, (1,), ((0, 0),), lhs_dilation=(2,))
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
