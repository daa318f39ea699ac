# dot f8e5m2 2x2 @ 2x2 ab,bc->ac convert(int8)@in0
# wrong: 4 of 4 elements wrong, NaN: nan at [0, 0], not -5
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([-2, 3, -2, 3], jnp.int8).reshape((2, 2))
b = np.array([1, -1, -1, 1], jnp.float8_e5m2).reshape((2, 2))

def f(a, b):
    t1 = lax.convert_element_type(a, jnp.float8_e5m2)
    return lax.dot_general(t1, b, (((1,), (0,)), ((), ())))
run = jax.jit(f)

result = run(a, b)
got = np.asarray(result).astype(float)
want = np.array([-5, 5, -5, 5], float).reshape((2, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
