# expand f8e8m0fnu scalar to 2 grad(0)
# wrong: 1 of 1 elements wrong, NaN: nan at [], not 3
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1], jnp.float8_e8m0fnu).reshape(())
g1 = np.array([2, 1], jnp.float8_e8m0fnu)

def f(x):
    return lax.broadcast_in_dim(x, (2,), ())
def f1(x, g1):
    return jax.vjp(lambda x: f(x), x)[1](g1)[0]
run = jax.jit(f1)

result = run(x, g1)
got = np.asarray(result).astype(float)
want = np.array([3], float).reshape(())
np.testing.assert_allclose(got[()], want[()], rtol=0, atol=1.5000000000000004, err_msg='WRONG RESULT')
