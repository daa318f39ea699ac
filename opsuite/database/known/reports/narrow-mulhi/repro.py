# graph s4 (s4[], s4[]) mulhi
# wrong: 1 of 1 elements wrong: -1 at [], not -3
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x1 = np.array([-6], jnp.int4).reshape(())
x0 = np.array([6], jnp.int4).reshape(())

def f(x1, x0):
    return lax.mulhi(x1, x0)
run = jax.jit(f)

result = run(x1, x0)
got = np.asarray(result).astype(int)
want = np.array([-3], int).reshape(())
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
