# graph f32 (f32[1,2], s32[2,1], f32[1,2]) scatter_apply[add]
# crash: SIGSEGV while compiling
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x0 = np.ones((1, 2), jnp.float32)
x7 = np.ones((2, 1), jnp.int32)
x2 = np.ones((1, 2), jnp.float32)

def f(x0, x7, x2):
    def body_t3(x0):
        return [x0 + x0]
    return lax.scatter_apply(x0, x7, lambda x: body_t3(x)[0], lax.ScatterDimensionNumbers((0,), (0,), (0,)), mode='clip', update_shape=(1, 2))
run = jax.jit(f)

result = run(x0, x7, x2)
jax.block_until_ready(result)
