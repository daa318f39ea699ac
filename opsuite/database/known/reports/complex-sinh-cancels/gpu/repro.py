# accuracy c64 sinh at 1e-10+1e-10j
# wrong: sinh at 1e-10+1e-10j is 0+1.00000001e-10j, not 1.00000001e-10+1.00000001e-10j: 7.21e+06 ulps off, where the budget is 50
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.array([1.000000013351432e-10+1.000000013351432e-10j], jnp.complex64)

def f(x):
    return lax.sinh(x)
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(complex)
want = np.array([1.000000013351432e-10+1.000000013351432e-10j], complex)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=7.276204221767708e-16, err_msg='WRONG RESULT')
