# graph f32 (f32[2,1], s32[2,2], f32[2,2]) scatter_combine(maximum) grad(0)
# wrong: 1 of 2 elements wrong, data where zeros belong: 5 at [0, 0], not 0
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x6 = np.array([-3, 6], jnp.float32).reshape((2, 1))
x4 = np.array([2147483647, 0, -2147483648, 0], jnp.int32).reshape((2, 2))
x5 = np.array([3, -6, 2, 1], jnp.float32).reshape((2, 2))
g1 = np.array([5, -2], jnp.float32).reshape((2, 1))

def f(x6, x4, x5):
    return lax.scatter_max(x6, x4, x5, lax.ScatterDimensionNumbers((1,), (1,), (0, 1)), mode='clip')
def f1(x6, x4, x5, g1):
    return jax.vjp(lambda x6: f(x6, x4, x5), x6)[1](g1)[0]
run = jax.jit(f1)

result = run(x6, x4, x5, g1)
got = np.asarray(result).astype(float)
want = np.array([0, -2], float).reshape((2, 1))
np.testing.assert_allclose(got[(0, 0)], want[(0, 0)], rtol=0, atol=1.1920936646706675e-05, err_msg='WRONG RESULT')
