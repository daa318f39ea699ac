# accuracy f32 asin at 2.3265778e-38
# wrong: asin at 2.3265778e-38 is 0, not 2.3265778e-38: 1.66e+07 ulps off, where the budget is 2
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([2.3265778021363438e-38], jnp.float32)

def f(x):
    return lax.asin(x)
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([2.3265778021363438e-38], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=1.175494631218826e-38, err_msg='WRONG RESULT')
