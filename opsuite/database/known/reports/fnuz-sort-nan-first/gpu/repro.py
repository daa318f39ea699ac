# graph f8e5m2fnuz (f8e5m2fnuz[2,2]) sort
# wrong: 2 of 4 elements wrong: nan at [1, 0], not -1
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x1 = np.array([2, -1, -1, np.nan], jnp.float8_e5m2fnuz).reshape((2, 2))

def f(x1):
    return lax.sort([x1], 1)[0]
run = jax.jit(f)

result = run(x1)
got = np.asarray(result).astype(float)
want = np.array([-1, 2, -1, np.nan], float).reshape((2, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
