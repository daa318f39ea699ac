# dot s8->s32 2x2 @ 2x2 ab,bc->ac compiler_setting=deterministic
# error: refused at some sizes or neighbours only: JaxRuntimeError: INTERNAL: No supported config found for HLO: %gemm_fusion_dot_general.1 = s32[2,2]{1,0} fusion(%a.1, %bitcast.7.0), kind=kCustom, call
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.ones((2, 2), jnp.int8)
b = np.ones((2, 2), jnp.int8)

def f(a, b):
    return lax.dot_general(a, b, (((1,), (0,)), ((), ())), preferred_element_type=jnp.int32)
run = jax.jit(f, compiler_options={'xla_gpu_autotune_level': 0, 'xla_gpu_deterministic_ops': True})

result = run(a, b)
jax.block_until_ready(result)
