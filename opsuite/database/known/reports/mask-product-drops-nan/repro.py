# graph f32 (pred[], f32[]) convert(float32) multiply
# wrong: 1 of 1 elements wrong, NaN lost: 0 at [], not nan
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x0 = np.array([0], jnp.bool_).reshape(())
x1 = np.array([np.nan], jnp.float32).reshape(())

def f(x0, x1):
    t2 = lax.convert_element_type(x0, jnp.float32)
    return t2 * x1
run = jax.jit(f)

result = run(x0, x1)
got = np.asarray(result).astype(float)
want = np.array([np.nan], float).reshape(())
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
