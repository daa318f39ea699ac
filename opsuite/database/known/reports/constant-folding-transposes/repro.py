# conv f32 1x1x2 * 2x1x1 square@out constant(0,data) constant(1,data)
# wrong: 2 of 4 elements wrong, transposed (axes 1 and 2): 36 at [0, 0, 1], not 9
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([3, 3], jnp.float32).reshape((1, 1, 2))
w = np.array([-1, 2], jnp.float32).reshape((2, 1, 1))

def f():
    t2 = lax.conv_general_dilated(jnp.asarray(x), jnp.asarray(w), (1,), ((0, 0),))
    return t2 * t2
run = jax.jit(f)

result = run()
got = np.asarray(result).astype(float)
want = np.array([9, 9, 36, 36], float).reshape((1, 2, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
