# accuracy f8e4m3fn atan' in forward mode at 22.0
# wrong: atan' at 22.0 is nan, not 0.00206185567
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([22], jnp.float8_e4m3fn)

def f(x):
    return jax.jvp(lambda x: lax.atan(x), [x], [jnp.ones_like(x)])[1]
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([0.002061855670103093], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=0.025499355670103092, err_msg='WRONG RESULT')
