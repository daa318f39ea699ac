# dot s2 2x2 @ 2x2 ab,bc->ac
# wrong: 2 of 4 elements wrong: -1 at [0, 1], not 1
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([-2, -1, -2, -1], jnp.int2).reshape((2, 2))
b = np.array([1, -1, -1, 1], jnp.int2).reshape((2, 2))

def f(a, b):
    return lax.dot_general(a, b, (((1,), (0,)), ((), ())))
run = jax.jit(f)

result = run(a, b)
got = np.asarray(result).astype(int)
want = np.array([-1, 1, -1, 1], int).reshape((2, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
