# conv s4->f32 1x1 * 1x1
# error: JaxRuntimeError: INVALID_ARGUMENT: during context [hlo verifier]: The XLA CPU/GPU backend does not support custom element sizes on non-sub-byte types: %convert = f32[1,1]{1,0:E(4)} convert(%x.1
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1, 1), jnp.int4)
w = np.ones((1, 1), jnp.int4)

def f(x, w):
    return lax.conv_general_dilated(x, w, (), (), preferred_element_type=jnp.float32)
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
