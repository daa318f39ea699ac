# accuracy f8e4m3fn bessel_i1e at 1
# error: JaxRuntimeError: UNKNOWN: <opsuite case>:6:11: error: failed to legalize operation 'chlo.bessel_i1e' that was explicitly marked illegal: %0 = "chlo.bessel_i1e"(%arg0) : (tensor<1xf8E4M3FN>) -> 
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1,), jnp.float8_e4m3fn)

def f(x):
    return lax.bessel_i1e(x)
run = jax.jit(f)

result = run(x)
jax.block_until_ready(result)
