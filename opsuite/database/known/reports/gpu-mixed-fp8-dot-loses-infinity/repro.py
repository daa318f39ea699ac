# dot f8e4m3,f8e4m3fn->f32 2x1 @ 1x2 ab,bc->ac
# wrong: 2 of 4 elements wrong, NaN: nan at [0, 0], not -inf
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([np.inf, -1], jnp.float8_e4m3).reshape((2, 1))
b = np.array([-1, 1], jnp.float8_e4m3fn).reshape((1, 2))

def f(a, b):
    return lax.dot_general(a, b, (((1,), (0,)), ((), ())), preferred_element_type=jnp.float32)
run = jax.jit(f)

result = run(a, b)
got = np.asarray(result).astype(float)
want = np.array([-np.inf, np.inf, 1, -1], float).reshape((2, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
