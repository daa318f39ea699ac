# accuracy f32 exp2 (ulps=1) at 100.3
# wrong: exp2 (ulps=1) at 100.3 is 1.56066823e+30, not 1.56066426e+30: 26.3 ulps off, where the budget is 2
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.array([100.30000305175781], jnp.float32)

def f(x):
    return lax.exp2(x, accuracy=lax.Tolerance(ulps=1))
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([1.5606642558409594e+30], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=1.8619325111868915e+23, err_msg='WRONG RESULT')
