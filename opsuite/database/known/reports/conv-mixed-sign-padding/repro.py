# conv f32 1x4x2x2 * 2x4x1x2 low=-1,0 high=1,0
# wrong: 2 of 4 elements wrong, data where zeros belong: -26 at [0, 0, 1, 0], not 0
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([3, 3, -2, 3, 3, -2, 2, 2, 2, 1, 3, -2, 3, 1, -3, -2], jnp.float32).reshape((1, 4, 2, 2))
w = np.array([-1, 2, -3, -2, 1, -2, 2, -3, 3, -1, -3, -3, -1, 3, 3, -2], jnp.float32).reshape((2, 4, 1, 2))

def f(x, w):
    return lax.conv_general_dilated(x, w, (1, 1), ((-1, 1), (0, 0)))
run = jax.jit(f)

result = run(x, w)
got = np.asarray(result).astype(float)
want = np.array([5, 0, -35, 0], float).reshape((1, 2, 2, 1))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
