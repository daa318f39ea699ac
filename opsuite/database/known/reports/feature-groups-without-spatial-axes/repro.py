# conv f32 1x4 * 2x2 feature_groups=2
# wrong: 2 of 2 elements wrong: -12 at [0, 0], not 3
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([3, 3, -2, 3], jnp.float32).reshape((1, 4))
w = np.array([-1, 2, -3, -2], jnp.float32).reshape((2, 2))

def f(x, w):
    return lax.conv_general_dilated(x, w, (), (), feature_group_count=2)
run = jax.jit(f)

result = run(x, w)
got = np.asarray(result).astype(float)
want = np.array([3, 0], float).reshape((1, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
