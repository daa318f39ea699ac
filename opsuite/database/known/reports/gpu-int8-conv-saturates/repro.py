# conv s8 1x1 * 2x1
# wrong: 2 of 2 elements wrong: -128 at [0, 0], not -72
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

x = np.array([76], jnp.int8).reshape((1, 1))
w = np.array([-102, -106], jnp.int8).reshape((2, 1))

def f(x, w):
    return lax.conv_general_dilated(x, w, (), ())
run = jax.jit(f)

result = run(x, w)
got = np.asarray(result).astype(int)
want = np.array([-72, -120], int).reshape((1, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
