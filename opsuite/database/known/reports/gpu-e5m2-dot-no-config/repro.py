# dot s8,f8e5m2 2x1x2 @ 1x2x2 abc,bcd->ad compiler_setting=deterministic
# error: refused at some sizes or neighbours only: JaxRuntimeError: INTERNAL: No supported config found for HLO: %gemm_fusion_dot_general.3 = f8e5m2[2,2]{1,0} fusion(%bitcast.5.0, %bitcast.4.0), kind=kC
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.ones((2, 1, 2), jnp.int8)
b = np.ones((1, 2, 2), jnp.float8_e5m2)

def f(a, b):
    return lax.dot_general(a, b, (((1, 2), (0, 1)), ((), ())))
run = jax.jit(f, compiler_options={'xla_gpu_autotune_level': 0, 'xla_gpu_deterministic_ops': True})

result = run(a, b)
jax.block_until_ready(result)
