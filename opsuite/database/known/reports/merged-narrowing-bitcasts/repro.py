# graph f32 (f32[]) bitcast_convert(bfloat16) bitcast_convert(uint8)
# error: JaxRuntimeError: INTERNAL: during context [hlo verifier]: Expected instruction to have shape equal to u8[4], actual shape is u8[2,2]: %bitcast_convert_type.3 = u8[2,2]{1,0} bitcast-convert(%x0.
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x0 = np.ones((), jnp.float32)

def f(x0):
    t1 = lax.bitcast_convert_type(x0, jnp.bfloat16)
    return lax.bitcast_convert_type(t1, jnp.uint8)
run = jax.jit(f)

result = run(x0)
jax.block_until_ready(result)
