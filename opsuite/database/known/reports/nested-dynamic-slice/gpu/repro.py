# graph f32 (f32[1,3], s32[], s32[]) dynamic_slice dynamic_slice
# wrong: 1 of 1 elements wrong: -3 at [0, 0], not -7
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x0 = np.array([-3, 6, -7], jnp.float32).reshape((1, 3))
x1 = np.array([2147483647], jnp.int32).reshape(())
x2 = np.array([2147483647], jnp.int32).reshape(())

def f(x0, x1, x2):
    t3 = lax.dynamic_slice(x0, [x1, x2], (1, 2), allow_negative_indices=False)
    return lax.dynamic_slice_in_dim(t3, x1, 1, 1, allow_negative_indices=False)
run = jax.jit(f)

result = run(x0, x1, x2)
got = np.asarray(result).astype(float)
want = np.array([-7], float).reshape((1, 1))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
