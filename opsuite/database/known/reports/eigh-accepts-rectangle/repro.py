# linalg f32 eigh 1x1 symmetrize mistake=not_square
# error: invalid input accepted: not_square
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([1], jnp.float32).reshape((1, 1))

def f(a):
    t1, t2 = lax.linalg.eigh(jnp.pad(a, ((0, 0), (0, 1))), lower=True, symmetrize_input=True)
    return t1, t2
run = jax.jit(f)

try:
    jax.block_until_ready(run(a))
except Exception as error:
    print(error)
else:
    raise SystemExit('invalid input accepted: not_square')
