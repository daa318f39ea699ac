# graph s2 (s2[2,2]) sort
# wrong: 2 of 4 elements wrong, scaled by -1: 1 at [0, 1], not -1
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x0 = np.array([-2, 1, 0, -1], jnp.int2).reshape((2, 2))

def f(x0):
    return lax.sort([x0], 0, is_stable=False)[0]
run = jax.jit(f)

result = run(x0)
got = np.asarray(result).astype(int)
want = np.array([-2, -1, 0, 1], int).reshape((2, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
