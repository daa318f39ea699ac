# linalg f16 triangular_solve 1x1
# error: JaxRuntimeError: INVALID_ARGUMENT: Invalid type for triangular solve 10 [executable_name='jit_f']
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([1], jnp.float16).reshape((1, 1))
b = np.array([3], jnp.float16).reshape((1, 1))

def f(a, b):
    return lax.linalg.triangular_solve(a, b, left_side=True, lower=True)
run = jax.jit(f)

for result in (run(a, b) for _ in range(20)):
    jax.block_until_ready(result)
