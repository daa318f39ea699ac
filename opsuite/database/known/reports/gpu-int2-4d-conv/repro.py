# conv u2 1x1x2x2x2x2 * 1x1x1x1x1x2 stride=1,1,1,2
# wrong: 4 of 8 elements wrong, shifted by 1 along axis 4: 1 at [0, 0, 0, 0, 1, 0], not 0
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.array([3, 3, 2, 3, 3, 2, 2, 2, 2, 1, 3, 2, 3, 1, 3, 2], jnp.uint2).reshape((1, 1, 2, 2, 2, 2))
w = np.array([1, 2], jnp.uint2).reshape((1, 1, 1, 1, 1, 2))

def f(x, w):
    return lax.conv_general_dilated(x, w, (1, 1, 1, 2), ((0, 0), (0, 0), (0, 0), (0, 0)))
run = jax.jit(f)

result = run(x, w)
got = np.asarray(result).astype(int)
want = np.array([1, 0, 3, 2, 0, 3, 1, 3], int).reshape((1, 1, 2, 2, 2, 1))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
