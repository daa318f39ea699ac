# graph f8e4m3fnuz (f8e4m3fnuz[3]) reduce_precision
# wrong: 1 of 3 elements wrong: 128 at [2], not 13
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x0 = np.array([0.6875, 22, 13], jnp.float8_e4m3fnuz)

def f(x0):
    return lax.reduce_precision(x0, 3, 7)
run = jax.jit(f)

result = run(x0)
got = np.asarray(result).astype(float)
want = np.array([0.6875, 22, 13], float)
np.testing.assert_allclose(got[(2,)], want[(2,)], rtol=0, atol=0.0, err_msg='WRONG RESULT')
