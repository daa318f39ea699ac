# graph f8e4m3fn (f8e4m3fn[]) erfc
# error: JaxRuntimeError: UNKNOWN: <opsuite case>:6:11: error: failed to legalize operation 'chlo.erfc' that was explicitly marked illegal: %0 = "chlo.erfc"(%arg0) : (tensor<f8E4M3FN>) -> tensor<f8E4M3F
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x0 = np.ones((), jnp.float8_e4m3fn)

def f(x0):
    return lax.erfc(x0)
run = jax.jit(f)

result = run(x0)
jax.block_until_ready(result)
