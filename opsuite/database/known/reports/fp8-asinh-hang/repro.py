# accuracy f8e4m3 asinh in part 0 of 2
# hang: no answer after 8 s of compiling
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
import faulthandler; faulthandler.dump_traceback_later(8, exit=True)

x = np.ones((128,), jnp.float8_e4m3)

def f(x):
    return lax.asinh(x)
run = jax.jit(f)

result = run(x)
jax.block_until_ready(result)
