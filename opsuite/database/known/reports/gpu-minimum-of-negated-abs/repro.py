# graph s32 (s32[2]) abs negate cumulative(minimum)
# wrong: 1 of 2 elements wrong: 6 at [0], not -6
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x0 = np.array([6, 1], jnp.int32)

def f(x0):
    t1 = lax.abs(x0)
    t2 = -t1
    return lax.cummin(t2, 0)
run = jax.jit(f)

result = run(x0)
got = np.asarray(result).astype(int)
want = np.array([-6, -6], int)
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
