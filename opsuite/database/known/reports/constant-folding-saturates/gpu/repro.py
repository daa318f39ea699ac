# conv u8 1x15x4 * 1x15x4 constant(0,data) constant(1,data)
# wrong: 1 of 1 elements wrong, saturated: 255 at [0, 0, 0], not 6
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.array([3, 3, 2, 3, 3, 2, 2, 2, 2, 1, 3, 2, 3, 1, 3, 2, 2, 1, 2, 3, 3, 2, 1, 2, 2, 3, 3, 2, 3, 3, 1, 3, 1, 3, 3,
    2, 2, 2, 2, 3, 3, 2, 1, 3, 1, 1, 2, 2, 3, 2, 1, 1, 1, 2, 1, 2, 1, 1, 2, 2], jnp.uint8).reshape((1, 15, 4))
w = np.array([1, 2, 3, 2, 1, 2, 2, 3, 3, 1, 3, 3, 1, 3, 3, 2, 3, 1, 1, 2, 2, 2, 1, 1, 2, 1, 3, 3, 1, 2, 1, 1, 2, 3, 2,
    3, 2, 2, 2, 3, 2, 3, 3, 3, 2, 1, 2, 3, 3, 2, 1, 3, 1, 2, 2, 1, 2, 1, 2, 3], jnp.uint8).reshape((1, 15, 4))

def f():
    return lax.conv_general_dilated(jnp.asarray(x), jnp.asarray(w), (1,), ((0, 0),))
run = jax.jit(f)

result = run()
got = np.asarray(result).astype(int)
want = np.array([6], int).reshape((1, 1, 1))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
