# accuracy f32 digamma' in forward mode at -9.950949
# wrong: digamma' at -9.950949 is -4.68904515e+37, not 418.832607
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([-9.950948715209961], jnp.float32)

def f(x):
    return jax.jvp(lambda x: lax.digamma(x), [x], [jnp.ones_like(x)])[1]
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([418.8326071355805], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=0.020896090791723054, err_msg='WRONG RESULT')
