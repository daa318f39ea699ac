# conv s2 2x1 * 2x1 batch_groups=2
# error: JaxRuntimeError: INVALID_ARGUMENT: during context [hlo verifier]: The XLA CPU/GPU backend does not support custom element sizes on non-sub-byte types: %convert = f32[2,2]{1,0:E(2)} convert(%sel
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((2, 1), jnp.int2)
w = np.ones((2, 1), jnp.int2)

def f(x, w):
    return lax.conv_general_dilated(x, w, (), (), batch_group_count=2)
run = jax.jit(f)

result = run(x, w)
jax.block_until_ready(result)
