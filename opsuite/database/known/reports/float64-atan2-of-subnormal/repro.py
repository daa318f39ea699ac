# accuracy f64 atan2 at 1.125506567593494e-309,-0.00015840619218522435
# wrong: atan2 at 1.125506567593494e-309,-0.00015840619218522435 is -3.1415926535897931, not 3.1415926535897931: 1.41e+16 ulps off, where the budget is 1
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'JAX_ENABLE_X64': '1'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1.125506567593494e-309], jnp.float64)
y = np.array([-0.00015840619218522435], jnp.float64)

def f(x, y):
    return lax.atan2(x, y)
run = jax.jit(f)

result = run(x, y)
got = np.asarray(result).astype(float)
want = np.array([3.141592653589793], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=5.684001848419537e-16, err_msg='WRONG RESULT')
