# dot s8->s32 2x2 @ 2x2 ab,bc->ac
# wrong: 4 of 4 elements wrong, scaled by 2: -10 at [0, 0], not -5
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

a = np.array([-2, 3, -2, 3], jnp.int8).reshape((2, 2))
b = np.array([1, -1, -1, 1], jnp.int8).reshape((2, 2))

def f(a, b):
    return lax.dot_general(a, b, (((1,), (0,)), ((), ())), preferred_element_type=jnp.int32)
run = jax.jit(f)

result = run(a, b)
got = np.asarray(result).astype(int)
want = np.array([-5, 5, -5, 5], int).reshape((2, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
