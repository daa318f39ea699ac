# accuracy f32 logistic' in forward mode at 66.54213
# wrong: logistic' at 66.54213 is 0, not 1.26217722e-29: 1.68e+07 ulps off, where the budget is 9
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([66.54212951660156], jnp.float32)

def f(x):
    return jax.jvp(lambda x: lax.logistic(x), [x], [jnp.ones_like(x)])[1]
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([1.2621772175685164e-29], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=6.782602404244599e-36, err_msg='WRONG RESULT')
