# linalg f32 tridiagonal 3x3
# wrong: "the results are finite" fails, infinite: inf at [0, 0, 3], not 0
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([-6.039433388137345e+26, 2.4758800785707605e+27, -3.713820117856141e+27, -7.020517937674365e+26,
    1.3239372844174883e+27, -2.4758800785707605e+27, -1.5074050591997414e+27, -2.252500789960049e+24,
    9.305927857412493e+26], jnp.float32).reshape((3, 3))

def f(a):
    t1, t2, t3, t4 = lax.linalg.tridiagonal(a, lower=True)
    return t1, t2, t3, t4
run = jax.jit(f)

result = run(a)
got = np.concatenate([np.asarray(result[0]).astype(float).reshape((1, 3, 3)).reshape(1, 1, -1), np.asarray(result[1]).astype(float).reshape((1, 3)).reshape(1, 1, -1), np.asarray(result[2]).astype(float).reshape((1, 2)).reshape(1, 1, -1), np.asarray(result[3]).astype(float).reshape((1, 2)).reshape(1, 1, -1)], -1)
want = np.nan_to_num(got, posinf=0, neginf=0)
residual = abs(got - want)[0, :, 3].sum()  # Of one column of one matrix.
assert residual <= 0.0, ('WRONG RESULT', 'the results are finite', residual)
