# expand f6e2m3fn scalar to 32x256x33 compiler_setting=no_autotuning
# wrong: 202752 of 270336 elements wrong: -0.25 at [0, 0, 1], not 1
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.array([1], jnp.float6_e2m3fn).reshape(())

def f(x):
    return lax.broadcast_in_dim(x, (32, 256, 33), ())
run = jax.jit(f, compiler_options={'xla_gpu_autotune_level': 0})

for result in (run(x) for _ in range(20)):
    got = np.asarray(result)[[0, 0, 0, 0, 0], [0, 0, 0, 0, 0], [1, 2, 3, 5, 6]].astype(float)  # Some of the wrong elements.
    want = np.array([1, 1, 1, 1, 1], float)
    np.testing.assert_array_equal(got, want, 'WRONG RESULT')
