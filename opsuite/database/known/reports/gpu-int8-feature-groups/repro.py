# conv s8 1x3x1x1 * 6x1x1x1 feature_groups=3
# wrong: 2 of 6 elements wrong, scaled by -1.5: 3 at [0, 4, 0, 0], not -2
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

x = np.array([3, 3, -2], jnp.int8).reshape((1, 3, 1, 1))
w = np.array([-1, 2, -3, -2, 1, -2], jnp.int8).reshape((6, 1, 1, 1))

def f(x, w):
    return lax.conv_general_dilated(x, w, (1, 1), ((0, 0), (0, 0)), feature_group_count=3)
run = jax.jit(f)

result = run(x, w)
got = np.asarray(result).astype(int)
want = np.array([-3, 6, -9, -6, -2, 4], int).reshape((1, 6, 1, 1))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
