# linalg f32 tridiagonal_solve 0x1
# error: IndexError: index is out of bounds for axis 0 with size 0
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

dl = np.ones((0,), jnp.float32)
d = np.ones((0,), jnp.float32)
du = np.ones((0,), jnp.float32)
b = np.ones((0, 1), jnp.float32)

def f(dl, d, du, b):
    return lax.linalg.tridiagonal_solve(dl, d, du, b)
run = jax.jit(f)

result = run(dl, d, du, b)
jax.block_until_ready(result)
