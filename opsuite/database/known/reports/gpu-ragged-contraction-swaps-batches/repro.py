# ragged_dot f32 2x2x1 @ 2x2x1 abc,abc->ab ragged contracting in 2x2x1
# wrong: 2 of 4 elements wrong, transposed (axes 1 and 2): 2 at [0, 0, 1], not -3
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([-2, 3, -2, 3], jnp.float32).reshape((2, 2, 1))
b = np.array([1, -1, -1, 1], jnp.float32).reshape((2, 2, 1))
sizes = np.array([1, 1, 1, 1], jnp.int32).reshape((2, 2, 1))

def f(a, b, sizes):
    return lax.ragged_dot_general(a, b, sizes, lax.RaggedDotDimensionNumbers((((2,), (2,)), ((0, 1), (0, 1))), [2], []))
run = jax.jit(f)

result = run(a, b, sizes)
got = np.asarray(result).astype(float)
want = np.array([-2, -3, 2, 3], float).reshape((1, 2, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
