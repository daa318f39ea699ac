# linalg f32 tridiagonal_solve 2x1
# wrong: "the results are finite" fails, NaN: nan at [0, 0, 0], not 0
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

dl = np.array([0, -1], jnp.float32)
d = np.array([0, 0], jnp.float32)
du = np.array([3, 0], jnp.float32)
b = np.array([7, -5], jnp.float32).reshape((2, 1))

def f(dl, d, du, b):
    return lax.linalg.tridiagonal_solve(dl, d, du, b)
run = jax.jit(f)

result = run(dl, d, du, b)
got = np.concatenate([np.asarray(result).astype(float).reshape((1, 2, 1)).reshape(1, 1, -1)], -1)
want = np.nan_to_num(got, posinf=0, neginf=0)
residual = abs(got - want)[0, :, 0].sum()  # Of one column of one matrix.
assert residual <= 0.0, ('WRONG RESULT', 'the results are finite', residual)
