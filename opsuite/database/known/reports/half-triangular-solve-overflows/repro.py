# linalg bf16 triangular_solve 3x1 unit_diagonal constant(1,zero)
# wrong: "the results are finite" fails, NaN: nan at [0, 0, 2], not 0
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

a = np.array([-2.4758800785707605e+27, 2.4758800785707605e+27, -3.713820117856141e+27, -1.609382497361975e+25,
    -3.713820117856141e+27, -2.4758800785707605e+27, -4.0378122375128614e+26, -3.094850098213451e+26,
    -1.2379400392853803e+27], jnp.bfloat16).reshape((3, 3))
b = np.array([0, 0, 0], jnp.bfloat16).reshape((3, 1))

def f(a):
    return lax.linalg.triangular_solve(a, jnp.asarray(b), left_side=True, lower=True, unit_diagonal=True)
run = jax.jit(f)

result = run(a)
got = np.concatenate([np.asarray(result).astype(float).reshape((1, 3, 1)).reshape(1, 1, -1)], -1)
want = np.nan_to_num(got, posinf=0, neginf=0)
residual = abs(got - want)[0, :, 2].sum()  # Of one column of one matrix.
assert residual <= 0.0, ('WRONG RESULT', 'the results are finite', residual)
