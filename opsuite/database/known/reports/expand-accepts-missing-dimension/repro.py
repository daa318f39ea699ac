# expand f32 1 to 1 along 0 mistake=missing_dimension
# error: invalid input accepted: missing_dimension
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1], jnp.float32)

def f(x):
    return lax.broadcast_in_dim(x, (1,), ())
run = jax.jit(f)

try:
    jax.block_until_ready(run(x))
except Exception as error:
    print(error)
else:
    raise SystemExit('invalid input accepted: missing_dimension')
