# graph f4e2m1fn (f4e2m1fn[]) convert(int32)
# wrong: 1 of 1 elements wrong, saturated: 2147483647 at [], not 6
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x0 = np.array([6], jnp.float4_e2m1fn).reshape(())

def f(x0):
    return lax.convert_element_type(x0, jnp.int32)
run = jax.jit(f)

result = run(x0)
got = np.asarray(result).astype(int)
want = np.array([6], int).reshape(())
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
