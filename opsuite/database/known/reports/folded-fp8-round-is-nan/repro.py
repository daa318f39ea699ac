# graph f8e3m4 (f8e3m4[]=) round_nearest_afz
# wrong: 1 of 1 elements wrong, NaN: nan at [], not -1
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x5 = np.array([-1], jnp.float8_e3m4).reshape(())

def f():
    return lax.round(jnp.asarray(x5))
run = jax.jit(f)

result = run()
got = np.asarray(result).astype(float)
want = np.array([-1], float).reshape(())
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
