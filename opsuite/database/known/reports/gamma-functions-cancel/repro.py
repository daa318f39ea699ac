# accuracy f32 lgamma at 1.0
# wrong: lgamma at 1.0 is 4.76837158e-07, not 0
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1], jnp.float32)

def f(x):
    return lax.lgamma(x)
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([0], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=1.1754944910889795e-38, err_msg='WRONG RESULT')
