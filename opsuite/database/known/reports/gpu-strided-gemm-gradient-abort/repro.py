# gemm f64 ext2 NN 2x2x2 step_a=2 grad(0) grad(1)
# crash: SIGABRT: triton_tiling_propagation.cc:703: Check failed: subdim_size_accumulator == dim_size (4 vs. 3) 
import os
os.environ.update({'JAX_ENABLE_X64': '1'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.ones((8,), jnp.float64)
b = np.ones((4,), jnp.float64)
c = np.ones((4,), jnp.float64)
g1 = np.ones((4,), jnp.float64)
g2 = np.ones((8,), jnp.float64)

def f(a, b, c):
    t3 = lax.reshape(a, (1, 2, 4))
    t4 = lax.slice_in_dim(t3, 0, 4, 2, axis=2)
    t5 = lax.reshape(b, (1, 2, 2))
    t6 = lax.reshape(t5, (2, 2))
    t7 = lax.reshape(t4, (2, 2))
    t8 = lax.dot_general(t6, t7, (((1,), (0,)), ((), ())))
    t9 = lax.reshape(t8, (1, 2, 2))
    return lax.reshape(t9, (4,))
def f1(a, b, c, g1):
    return jax.vjp(lambda a: f(a, b, c), a)[1](g1)[0]
def f2(a, b, c, g1, g2):
    return jax.vjp(lambda b: f1(a, b, c, g1), b)[1](g2)[0]
run = jax.jit(f2)

result = run(a, b, c, g1, g2)
jax.block_until_ready(result)
