# accuracy f32 exp at 88.72013
# wrong: exp at 88.72013 is 3.39361971e+38, not 3.39362064e+38: 4.56 ulps off, where the budget is 1.5
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([88.72013092041016], jnp.float32)

def f(x):
    return lax.exp(x)
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([3.3936206392868637e+38], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=3.044342144610607e+31, err_msg='WRONG RESULT')
