# pool f32 sum scalar product@in0 convert(bool)@in0
# wrong: 1 of 1 elements wrong, NaN lost: 0 at [], not nan
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.array([0], jnp.bool_).reshape(())
u1 = np.array([np.nan], jnp.float32).reshape(())

def f(x, u1):
    t1 = lax.convert_element_type(x, jnp.float32)
    t3 = t1 * u1
    return lax.reduce_window(t3, np.array(0, jnp.float32), lax.add, (), (), ())
run = jax.jit(f)

result = run(x, u1)
got = np.asarray(result).astype(float)
want = np.array([np.nan], float).reshape(())
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
