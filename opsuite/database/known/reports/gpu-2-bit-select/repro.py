# graph s2 (s2[2,2], f4e2m1fn[2,2], f4e2m1fn[2,2]) convert(bool) select
# wrong: 1 of 4 elements wrong: 1.5 at [1, 0], not -1.5
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x6 = np.array([0, -1, -2, -2], jnp.int2).reshape((2, 2))
x5 = np.array([-1, 1, -1.5, 1.5], jnp.float4_e2m1fn).reshape((2, 2))
x0 = np.array([1, -1.5, 1.5, -1], jnp.float4_e2m1fn).reshape((2, 2))

def f(x6, x5, x0):
    t3 = lax.convert_element_type(x6, jnp.bool_)
    return lax.select(t3, x5, x0)
run = jax.jit(f)

result = run(x6, x5, x0)
got = np.asarray(result).astype(float)
want = np.array([1, 1, -1.5, 1.5], float).reshape((2, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
