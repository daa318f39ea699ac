# conv f32 1x5x1 * 5x5x9 SAME kernel_dilation=4 transpose(axis=1,amount=2)@out reshape(axis=2,amount=8)@out vmap(1,axes=(3,),out_axis=2,size=2) vmap(1,axes=(1,),out_axis=1,size=3) vmap(1,axes=(3,),out_a
# error: JaxRuntimeError: INTERNAL: Failed to get configs for: 2 out of 3 instructions. See logs for all failures. Example failure: CUDA error: Failed to enqueue async memset operation: CUDA_ERROR_ILLEG
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

x = np.ones((1, 5, 1), jnp.float32)
w = np.ones((5, 3, 5, 3, 9, 2), jnp.float32)

def f(x, w):
    t2 = lax.conv_general_dilated(x, w, (1,), 'SAME', rhs_dilation=(4,))
    t3 = lax.transpose(t2, (1, 0, 2))
    return lax.reshape(t3, (5, 1, 1, 1))
def f1(x, w):
    return jax.vmap(f, (None, 3), 2)(x, w)
def f2(x, w):
    return jax.vmap(f1, (None, 1), 1)(x, w)
def f3(x, w):
    return jax.vmap(f2, (None, 3), 2)(x, w)
run = jax.jit(f3)

result = run(x, w)
jax.block_until_ready(result)
