# pool s2 max 23 window=1 input_dilation=3
# wrong: 16 of 67 elements wrong, saturated: -2 at [0], not 1
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.array([1, -1, 1, 1, -1, 0, -2, 0, 1, 0, -2, 1, -2, -1, -2, 0, -2, -2, -2, 0, -1, 0, 1], jnp.int2)

def f(x):
    return lax.reduce_window(x, np.array(-2, jnp.int2), lax.max, (1,), (1,), ((0, 0),), (3,), (1,))
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(int)
want = np.array([1, -2, -2, -1, -2, -2, 1, -2, -2, 1, -2, -2, -1, -2, -2, 0, -2, -2, -2, -2, -2, 0, -2, -2, 1, -2, -2, 0,
    -2, -2, -2, -2, -2, 1, -2, -2, -2, -2, -2, -1, -2, -2, -2, -2, -2, 0, -2, -2, -2, -2, -2, -2, -2, -2, -2, -2, -2, 0,
    -2, -2, -1, -2, -2, 0, -2, -2, 1], int)
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
