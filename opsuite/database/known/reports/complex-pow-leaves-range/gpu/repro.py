# accuracy c64 pow at 0.20263058-419.719j,1298.3341-6.2867747e+37j
# wrong: pow at 0.20263058-419.719j,1298.3341-6.2867747e+37j is nan+nanj, not 0+0j
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.array([0.20263057947158813-419.718994140625j], jnp.complex64)
y = np.array([1298.3341064453125-6.286774724386359e+37j], jnp.complex64)

def f(x, y):
    return lax.pow(x, y)
run = jax.jit(f)

result = run(x, y)
got = np.asarray(result).astype(complex)
want = np.array([0j], complex)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=1.1754943508222875e-38, err_msg='WRONG RESULT')
