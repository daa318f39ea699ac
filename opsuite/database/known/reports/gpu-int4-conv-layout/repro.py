# conv s4 1x2x2x2 * 1x2x2x2
# error: JaxRuntimeError: INTERNAL: All backends failed to find supported configs: - INTERNAL: Invalid input layout {3,2,1,0:E(4)} for conv with dnums b01f_o01i->b01f; expected one of ({2,1,3,0}, {4,2,1
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

x = np.ones((1, 2, 2, 2), jnp.int4)
w = np.ones((1, 2, 2, 2), jnp.int4)

def f(x, w):
    return lax.conv_general_dilated(x, w, (1, 1), ((0, 0), (0, 0)))
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
