# accuracy f32 tanh' in forward mode at 10.743805
# wrong: tanh' at 10.743805 is 0, not 1.86255711e-09: 1.68e+07 ulps off, where the budget is 14
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([10.743804931640625], jnp.float32)

def f(x):
    return jax.jvp(lambda x: lax.tanh(x), [x], [jnp.ones_like(x)])[1]
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([1.8625571099349035e-09], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=1.5543122344752192e-15, err_msg='WRONG RESULT')
