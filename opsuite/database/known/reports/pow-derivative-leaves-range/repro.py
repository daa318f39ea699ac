# accuracy f32 pow' in x in forward mode at 1.1754944e-38,-0.023230776
# wrong: pow' in x at 1.1754944e-38,-0.023230776 is -inf, not -1.50307756e+37
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1.1754943508222875e-38], jnp.float32)
y = np.array([-0.02323077619075775], jnp.float32)

def f(x, y):
    return jax.jvp(lambda x: lax.pow(x, y), [x], [jnp.ones_like(x)])[1]
run = jax.jit(f)

result = run(x, y)
got = np.asarray(result).astype(float)
want = np.array([-1.5030775626781095e+37], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=1.6134188317348971e+31, err_msg='WRONG RESULT')
