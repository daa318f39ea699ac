# conv s8 1x9x1x1 * 3x3x1x1 feature_groups=3 bias@out
# error: JaxRuntimeError: INTERNAL: All backends failed to find supported configs: - INTERNAL: Cudnn graph failed to build: UNKNOWN: CUDNN_STATUS_BAD_PARAM
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

x = np.ones((1, 9, 1, 1), jnp.int8)
w = np.ones((3, 3, 1, 1), jnp.int8)
u2 = np.ones((1,), jnp.int8)

def f(x, w, u2):
    t2 = lax.conv_general_dilated(x, w, (1, 1), ((0, 0), (0, 0)), feature_group_count=3)
    t4 = lax.broadcast_in_dim(u2, (1, 3, 1, 1), (0,))
    return t2 + t4
run = jax.jit(f)

result = run(x, w, u2)
jax.block_until_ready(result)
