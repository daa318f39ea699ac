# accuracy f32 lgamma at 2.0039062
# wrong: lgamma at 2.0039062 is 0.00165700912, not 0.00165641776: 5.08e+03 ulps off, where the budget is 4
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.array([2.00390625], jnp.float32)

def f(x):
    return lax.lgamma(x)
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([0.0016564177556961728], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=4.657749741454609e-10, err_msg='WRONG RESULT')
