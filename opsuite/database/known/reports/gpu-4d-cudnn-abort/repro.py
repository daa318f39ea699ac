# conv f32 1x1x2x2x2x2 * 1x1x1x1x2x2 grad(0)
# crash: SIGABRT: gpu_conv_runner.cc:395: Check failed: num_dimensions <= 3 (4 vs. 3) %cudnn-conv-bw-input = (f32[1,1,2,2,2,2]{5,4,3,2,1,0}, u8[0]{0}) custom-call(%g1.1, %w.1), window={size=1x1x2x2}, di
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

x = np.ones((1, 1, 2, 2, 2, 2), jnp.float32)
w = np.ones((1, 1, 1, 1, 2, 2), jnp.float32)
g1 = np.ones((1, 1, 2, 2, 1, 1), jnp.float32)

def f(x, w):
    return lax.conv_general_dilated(x, w, (1, 1, 1, 1), ((0, 0), (0, 0), (0, 0), (0, 0)))
def f1(x, w, g1):
    return jax.vjp(lambda x: f(x, w), x)[1](g1)[0]
run = jax.jit(f1)

result = run(x, w, g1)
jax.block_until_ready(result)
