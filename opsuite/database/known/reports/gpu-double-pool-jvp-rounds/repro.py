# pool f64 max scalar jvp(0)
# wrong: 1 of 1 elements wrong, lost precision: 0.0008266037330031395 at [], not 0.00082660368323341925
import os
os.environ.update({'JAX_ENABLE_X64': '1'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.array([0.06120101243028095], jnp.float64).reshape(())
d1x = np.array([0.0008266036832334192], jnp.float64).reshape(())

def f(x):
    return lax.reduce_window(x, np.array(-np.inf, jnp.float64), lax.max, (), (), ())
def f1(x, d1x):
    return jax.jvp(lambda x: f(x), [x], [d1x])[1]
run = jax.jit(f1)

result = run(x, d1x)
got = np.asarray(result).astype(float)
want = np.array([0.0008266036832334192], float).reshape(())
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
