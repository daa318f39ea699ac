# conv f8e4m3fn 1x1x1x1x1 * 2x1x1x1x1 scale@out
# error: JaxRuntimeError: INTERNAL: All backends failed to find supported configs: - UNKNOWN: <unknown cudnn status: 2004>
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

x = np.ones((1, 1, 1, 1, 1), jnp.float8_e4m3fn)
w = np.ones((2, 1, 1, 1, 1), jnp.float8_e4m3fn)

def f(x, w):
    t2 = lax.conv_general_dilated(x, w, (1, 1, 1), ((0, 0), (0, 0), (0, 0)))
    t3 = jnp.full((1, 2, 1, 1, 1), 2, jnp.float8_e4m3fn)
    return t2 * t3
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
