# ragged_dot f32 2x2 @ 1x2 ba,a->ab ragged rows in 1
# wrong: 2 of 4 elements wrong: 3 at [0, 1], not -2
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([-2, 3, -2, 3], jnp.float32).reshape((2, 2))
b = np.array([1, -1], jnp.float32).reshape((1, 2))
sizes = np.array([2], jnp.int32)

def f(a, b, sizes):
    return lax.ragged_dot_general(a, b, sizes, lax.RaggedDotDimensionNumbers((((), ()), ((1,), (1,))), [0], [0]))
run = jax.jit(f)

result = run(a, b, sizes)
got = np.asarray(result).astype(float)
want = np.array([-2, -2, -3, -3], float).reshape((2, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
