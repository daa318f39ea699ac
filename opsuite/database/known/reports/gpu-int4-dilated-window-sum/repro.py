# graph u4 (u4[2,1]) reduce_window
# wrong: 2 of 2 elements wrong, zero: 0 at [0, 0], not 3
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x2 = np.array([3, 5], jnp.uint4).reshape((2, 1))

def f(x2):
    return lax.reduce_window(x2, np.array(0, jnp.uint4), lax.add, (1, 1), (1, 1), ((0, 0), (0, 0)), (1, 1), (1, 2))
run = jax.jit(f)

for result in (run(x2) for _ in range(20)):
    got = np.asarray(result).astype(int)
    want = np.array([3, 5], int).reshape((2, 1))
    np.testing.assert_array_equal(got, want, 'WRONG RESULT')
