# expand f32 2x2 to 2x2 along 1,0
# wrong: 2 of 4 elements wrong, transposed (axes 0 and 1): 7 at [0, 1], not -3
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1, 7, -3, 1], jnp.float32).reshape((2, 2))

def f(x):
    return lax.broadcast_in_dim(x, (2, 2), (1, 0))
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([1, -3, 7, 1], float).reshape((2, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
