# scaled_dot f8e4m3fn 1x64 @ 64x1 ab,bc->ac compiler_setting=no_autotuning
# error: refused at some sizes or neighbours only: JaxRuntimeError: INTERNAL: No supported config found for HLO: %fusion = bf16[1,1]{1,0} fusion(%a.1, %b.1, %constant.1.0, %constant.1.0), kind=kCustom, 
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.ones((1, 64), jnp.float8_e4m3fn)
b = np.ones((64, 1), jnp.float8_e4m3fn)

def f(a, b):
    return lax.scaled_dot(a, b)
run = jax.jit(f, compiler_options={'xla_gpu_autotune_level': 0})

result = run(a, b)
jax.block_until_ready(result)
