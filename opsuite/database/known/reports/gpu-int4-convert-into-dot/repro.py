# dot f32 48x2 @ 2x2 ab,bc->ac convert(int4)@in1 precision=highest
# wrong: 44 of 96 elements wrong, zero: 0 at [0, 1], not 5
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([-2, 3, -2, 3, 3, 1, 2, -1, -3, 1, -2, 2, 2, 3, -1, 3, 1, -2, -2, 1, 2, 1, 3, -1, -2, 1, 3, 2, -3, -2, 1,
    2, -3, -3, 1, -3, -1, 1, -1, -1, 1, -2, -3, 2, 3, -3, 3, -2, -2, 1, -3, -2, 3, -3, -2, -2, 3, 1, -1, -3, -2, -1, 3,
    -3, -1, 3, -1, 1, 2, -1, -1, -2, 1, 2, -3, -1, -3, 3, 1, 1, 1, -3, -3, -2, -2, 3, -2, -3, -1, 3, -2, 3, -2, 1, 1,
    -3], jnp.float32).reshape((48, 2))
b = np.array([1, -1, -1, 1], jnp.int4).reshape((2, 2))

def f(a, b):
    t2 = lax.convert_element_type(b, jnp.float32)
    return lax.dot_general(a, t2, (((1,), (0,)), ((), ())), precision='highest')
run = jax.jit(f)

result = run(a, b)
got = np.asarray(result).astype(float)
want = np.array([-5, 5, -5, 5, 2, -2, 3, -3, -4, 4, -4, 4, -1, 1, -4, 4, 3, -3, -3, 3, 1, -1, 4, -4, -3, 3, 1, -1, -1, 1,
    -1, 1, 0, 0, 4, -4, -2, 2, 0, 0, 3, -3, -5, 5, 6, -6, 5, -5, -3, 3, -1, 1, 6, -6, 0, 0, 2, -2, 2, -2, -1, 1, 6, -6,
    -4, 4, -2, 2, 3, -3, 1, -1, -1, 1, -2, 2, -6, 6, 0, 0, 4, -4, -1, 1, -5, 5, 1, -1, -4, 4, -5, 5, -3, 3, 4, -4],
    float).reshape((48, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
