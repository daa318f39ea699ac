# accuracy f32 expm1' in forward mode at -66.54213
# wrong: expm1' at -66.54213 is 0, not 1.26217722e-29: 1.68e+07 ulps off, where the budget is 17
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([-66.54212951660156], jnp.float32)

def f(x):
    return jax.jvp(lambda x: lax.expm1(x), [x], [jnp.ones_like(x)])[1]
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([1.2621772175685163e-29], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=1.280113348045471e-35, err_msg='WRONG RESULT')
