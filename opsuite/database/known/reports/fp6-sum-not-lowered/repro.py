# expand f6e2m3fn scalar to 2 grad(0)
# error: JaxRuntimeError: UNKNOWN: <unknown>:0: error: loc(callsite("wrapped_reduce" at callsite("wrapped_reduce" at "wrapped_reduce"))): failed to legalize operation 'arith.addf' that was explicitly ma
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((), jnp.float6_e2m3fn)
g1 = np.ones((2,), jnp.float6_e2m3fn)

def f(x):
    return lax.broadcast_in_dim(x, (2,), ())
def f1(x, g1):
    return jax.vjp(lambda x: f(x), x)[1](g1)[0]
run = jax.jit(f1)

result = run(x, g1)
jax.block_until_ready(result)
