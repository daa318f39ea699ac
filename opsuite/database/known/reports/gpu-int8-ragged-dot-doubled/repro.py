# ragged_dot s8->s32 2 @ 2x2 a,b->ab ragged rows in 2
# wrong: 4 of 4 elements wrong, scaled by 2: -4 at [0, 0], not -2
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([-2, 3], jnp.int8)
b = np.array([1, -1, -1, 1], jnp.int8).reshape((2, 2))
sizes = np.array([1, 1], jnp.int32)

def f(a, b, sizes):
    return lax.ragged_dot_general(a, b, sizes, lax.RaggedDotDimensionNumbers((((), ()), ((), ())), [0], [0]), preferred_element_type=jnp.int32)
run = jax.jit(f)

result = run(a, b, sizes)
got = np.asarray(result).astype(int)
want = np.array([-2, 2, -3, 3], int).reshape((2, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
