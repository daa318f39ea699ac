# linalg f32 qr 2x2x1
# wrong: "the results are finite" fails: nan at [0, 0, 0], not 0
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([2.6678675558904326e+26, -1.2088508520467136e+27, -3.9654991560695126e+26, -1.1727078512351893e+27],
    jnp.float32).reshape((2, 2, 1))

def f(a):
    t1, t2 = lax.linalg.qr(a, full_matrices=False)
    return t1, t2
run = jax.jit(f)

result = run(a)
got = np.concatenate([np.asarray(result[0]).astype(float).reshape((2, 2, 1)).reshape(2, 1, -1), np.asarray(result[1]).astype(float).reshape((2, 1, 1)).reshape(2, 1, -1)], -1)
want = np.nan_to_num(got, posinf=0, neginf=0)
residual = abs(got - want)[0, :, 0].sum()  # Of one column of one matrix.
assert residual <= 0.0, ('WRONG RESULT', 'the results are finite', residual)
