# conv f8e4m3->f8e4m3fnuz 1x1 * 1x1
# crash: SIGABRT: primitive_util.h:944: Check failed: a == b (28 vs. 25) 
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1, 1), jnp.float8_e4m3)
w = np.ones((1, 1), jnp.float8_e4m3)

def f(x, w):
    return lax.conv_general_dilated(x, w, (), (), preferred_element_type=jnp.float8_e4m3fnuz)
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
