# graph f8e4m3fn (f8e4m3fn[2,2], f8e4m3fn[2,2], f8e4m3fn[2]) dot_general broadcast_in_dim add compiler_setting=no_triton
# error: JaxRuntimeError: INTERNAL: Unexpected operand types for cublaslt matmul [executable_name='jit_f']
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x6 = np.array([2, 3, 1, -1], jnp.float8_e4m3fn).reshape((2, 2))
x2 = np.array([2, 2, 2, -2], jnp.float8_e4m3fn).reshape((2, 2))
x3 = np.array([-3, 3], jnp.float8_e4m3fn)

def f(x6, x2, x3):
    t3 = lax.dot_general(x6, x2, (((1,), (0,)), ((), ())))
    t4 = lax.broadcast_in_dim(x3, (2, 2), (1,))
    return t3 + t4
run = jax.jit(f, compiler_options={'xla_gpu_autotune_level': 0, 'xla_gpu_enable_triton_gemm': False})

for result in (run(x6, x2, x3) for _ in range(20)):
    jax.block_until_ready(result)
