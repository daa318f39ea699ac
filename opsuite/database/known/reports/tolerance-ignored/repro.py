# accuracy f32 tanh (ulps=1) at -0.053556014
# wrong: tanh (ulps=1) at -0.053556014 is -0.0535048544, not -0.0535048686: 3.8 ulps off, where the budget is 2
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([-0.053556013852357864], jnp.float32)

def f(x):
    return lax.tanh(x, accuracy=lax.Tolerance(ulps=1))
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([-0.05350486857856015], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=6.381915349565166e-09, err_msg='WRONG RESULT')
