# dot f8e4m3fn,f8e3m4->f32 2x1 @ 1x2 ab,bc->ac
# wrong: 4 of 4 elements wrong: -0.6015625 at [0, 0], not -0.580078125
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([0.6875, 0.5625], jnp.float8_e4m3fn).reshape((2, 1))
b = np.array([-0.84375, 0.71875], jnp.float8_e3m4).reshape((1, 2))

def f(a, b):
    return lax.dot_general(a, b, (((1,), (0,)), ((), ())), preferred_element_type=jnp.float32)
run = jax.jit(f)

result = run(a, b)
got = np.asarray(result).astype(float)
want = np.array([-0.580078125, 0.494140625, -0.474609375, 0.404296875], float).reshape((2, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
