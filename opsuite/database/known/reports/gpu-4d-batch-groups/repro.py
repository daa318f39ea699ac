# conv f32 2x1x2x2x2x2 * 2x1x1x1x1x1 batch_groups=2
# wrong: 32 of 32 elements wrong: -5 at [0, 0, 0, 0, 0, 0], not -3
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

x = np.array([3, 3, -2, 3, 3, -2, 2, 2, 2, 1, 3, -2, 3, 1, -3, -2, 2, -1, -2, 3, -3, -2, 1, -2, 2, -3, 3, -2, -3, 3, 1,
    3], jnp.float32).reshape((2, 1, 2, 2, 2, 2))
w = np.array([-1, 2], jnp.float32).reshape((2, 1, 1, 1, 1, 1))

def f(x, w):
    return lax.conv_general_dilated(x, w, (1, 1, 1, 1), ((0, 0), (0, 0), (0, 0), (0, 0)), batch_group_count=2)
run = jax.jit(f)

result = run(x, w)
got = np.asarray(result).astype(float)
want = np.array([-3, -3, 2, -3, -3, 2, -2, -2, -2, -1, -3, 2, -3, -1, 3, 2, 4, -2, -4, 6, -6, -4, 2, -4, 4, -6, 6, -4, -6,
    6, 2, 6], float).reshape((1, 2, 2, 2, 2, 2))
np.testing.assert_allclose(got[(0, 0, 0, 0, 0, 0)], want[(0, 0, 0, 0, 0, 0)], rtol=0, atol=0.1875003799796338, err_msg='WRONG RESULT')
