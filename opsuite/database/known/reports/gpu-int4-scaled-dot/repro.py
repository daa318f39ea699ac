# scaled_dot s4 15x6 @ 6x2 ab,bc->ac compiler_setting=no_autotuning
# wrong: 29 of 30 elements wrong: -24 at [0, 0], not -8
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([-2, 3, -2, 3, 3, 1, 2, -1, -3, 1, -2, 2, 2, 3, -1, 3, 1, -2, -2, 1, 2, 1, 3, -1, -2, 1, 3, 2, -3, -2, 1,
    2, -3, -3, 1, -3, -1, 1, -1, -1, 1, -2, -3, 2, 3, -3, 3, -2, -2, 1, -3, -2, 3, -3, -2, -2, 3, 1, -1, -3, -2, -1, 3,
    -3, -1, 3, -1, 1, 2, -1, -1, -2, 1, 2, -3, -1, -3, 3, 1, 1, 1, -3, -3, -2, -2, 3, -2, -3, -1, 3],
    jnp.int4).reshape((15, 6))
b = np.array([1, -1, -1, 1, -1, -2, -3, -1, 2, 2, -2, -3], jnp.int4).reshape((6, 2))

def f(a, b):
    return lax.scaled_dot(a, b)
run = jax.jit(f, compiler_options={'xla_gpu_autotune_level': 0})

result = run(a, b)
got = np.asarray(result).astype(float)
want = np.array([-8, 9, -5, -8, -3, 8, 0, 7, -14, -5, 19, 21, 8, 13, 11, 14, 18, 26, -2, 0, -3, -13, 1, 3, -7, -7, 6, 1,
    -2, 1], float).reshape((15, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
