# scaled_dot f8e4m3fn 16 @ 16 a,a-> compiler_setting=no_triton
# error: JaxRuntimeError: INTERNAL: Unsupported instruction opcode: scaled-dot
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.ones((16,), jnp.float8_e4m3fn)
b = np.ones((16,), jnp.float8_e4m3fn)

def f(a, b):
    return lax.scaled_dot(a, b, dimension_numbers=(((0,), (0,)), ((), ())))
run = jax.jit(f, compiler_options={'xla_gpu_autotune_level': 0, 'xla_gpu_enable_triton_gemm': False})

result = run(a, b)
jax.block_until_ready(result)
