# accuracy f32 acosh' in forward mode at 1.8446746e+19
# wrong: acosh' at 1.8446746e+19 is 0, not 5.42101022e-20: 1.68e+07 ulps off, where the budget is 13
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1.8446746272732807e+19], jnp.float32)

def f(x):
    return jax.jvp(lambda x: lax.acosh(x), [x], [jnp.ones_like(x)])[1]
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([5.4210102161927457e-20], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=4.200526548122019e-26, err_msg='WRONG RESULT')
