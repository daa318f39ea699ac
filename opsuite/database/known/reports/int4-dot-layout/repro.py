# dot s4 2 @ 2x2 a,ab->b innermost(in1[0])
# wrong: 1 of 2 elements wrong, zero: 0 at [1], not 5
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

a = np.array([-2, 3], jnp.int4)
b = np.array([1, -1, -1, 1], jnp.int4).reshape((2, 2))

from jax.experimental.layout import Format, Layout
laid_out = lambda *order: Format(Layout(order), jax.device_put(0).sharding)
def f(a, b):
    return lax.dot_general(a, b, (((0,), (0,)), ((), ())))
run = jax.jit(f)

result = run(a, jax.device_put(b, laid_out(1, 0)))
got = np.asarray(result).astype(int)
want = np.array([-5, 5], int)
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
