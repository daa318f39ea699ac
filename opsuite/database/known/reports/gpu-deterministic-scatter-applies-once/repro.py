# graph f32 (f32[1], s32[2,1], f32[2]) scatter_apply[add] compiler_setting=deterministic
# wrong: 1 of 1 elements wrong: -14 at [0], not -28
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x3 = np.array([-7], jnp.float32)
x4 = np.array([0, 0], jnp.int32).reshape((2, 1))
x0 = np.array([6, 1], jnp.float32)

def f(x3, x4, x0):
    def body_t3(x0):
        return [x0 + x0]
    return lax.scatter_apply(x3, x4, lambda x: body_t3(x)[0], lax.ScatterDimensionNumbers((), (0,), (0,)), mode='clip', update_shape=(2,))
run = jax.jit(f, compiler_options={'xla_gpu_autotune_level': 0, 'xla_gpu_deterministic_ops': True})

result = run(x3, x4, x0)
got = np.asarray(result).astype(float)
want = np.array([-28], float)
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
