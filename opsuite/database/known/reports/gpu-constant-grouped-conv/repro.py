# conv f32 2x3x1x1 * 6x1x1x1 feature_groups=3 broadcast@in0 constant(0,data) constant(1,splat)
# wrong: 4 of 12 elements wrong, shifted by 2 along axis 1: 3 at [0, 4, 0, 0], not -2
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.array([3, 3, -2], jnp.float32).reshape((3, 1, 1))
w = np.array([1, 1, 1, 1, 1, 1], jnp.float32).reshape((6, 1, 1, 1))

def f():
    t1 = lax.broadcast_in_dim(jnp.asarray(x), (2, 3, 1, 1), (1, 2, 3))
    return lax.conv_general_dilated(t1, jnp.asarray(w), (1, 1), ((0, 0), (0, 0)), feature_group_count=3)
run = jax.jit(f)

result = run()
got = np.asarray(result).astype(float)
want = np.array([3, 3, 3, 3, -2, -2, 3, 3, 3, 3, -2, -2], float).reshape((2, 6, 1, 1))
np.testing.assert_allclose(got[(0, 4, 0, 0)], want[(0, 4, 0, 0)], rtol=0, atol=0.09375024959446535, err_msg='WRONG RESULT')
