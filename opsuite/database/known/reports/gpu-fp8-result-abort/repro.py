# conv f8e5m2fnuz->f8e5m2 20x1x1x3x6 * 5x1x3x3x3 low=2,2,3 high=2,2,3 batch_groups=5 concatenate@in0
# crash: SIGABRT: primitive_util.h:909: Check failed: a == b (24 vs. 19) 
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

x = np.ones((18, 1, 1, 3, 6), jnp.float8_e5m2fnuz)
u1 = np.ones((2, 1, 1, 3, 6), jnp.float8_e5m2fnuz)
w = np.ones((5, 1, 3, 3, 3), jnp.float8_e5m2fnuz)

def f(x, u1, w):
    t2 = lax.concatenate([x, u1], 0)
    return lax.conv_general_dilated(t2, w, (1, 1, 1), ((2, 2), (2, 2), (3, 3)), batch_group_count=5, preferred_element_type=jnp.float8_e5m2)
run = jax.jit(f)

result = run(x, u1, w)
jax.block_until_ready(result)
