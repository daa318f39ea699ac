# depthwise pred->s4 1x1x1x1 NCHW kernel=1x1
# error: JaxRuntimeError: INVALID_ARGUMENT: during context [hlo verifier]: The XLA CPU/GPU backend does not support custom element sizes on non-sub-byte types: %reshape.7 = pred[1,1,1,1]{3,2,1,0:E(4)} r
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

x = np.ones((1, 1, 1, 1), jnp.bool_)
w = np.ones((1, 1, 1), jnp.bool_)

def f(x, w):
    t2 = lax.reshape(w, (1, 1, 1, 1))
    return lax.conv_general_dilated(x, t2, (1, 1), ((0, 0), (0, 0)), preferred_element_type=jnp.int4)
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
