# graph f32 (f32[]) multiply exponential
# wrong: 1 of 1 elements wrong, NaN lost: 8.58480089e-23 at [], not nan
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x0 = np.array([6], jnp.float32).reshape(())

def f(x0):
    t2 = x0 * jnp.full((), np.nan, jnp.float32)
    return lax.exp(t2)
run = jax.jit(f)

for result in (run(x0) for _ in range(20)):
    got = np.asarray(result).astype(float)
    want = np.array([np.nan], float).reshape(())
    np.testing.assert_allclose(got[()], want[()], rtol=0, atol=1.1754945611539027e-38, err_msg='WRONG RESULT')
