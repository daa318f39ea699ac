# graph bf16 (bf16[3], bf16[3]) maximum negate compiler_setting=sse4_2
# crash: SIGSEGV while compiling
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_cpu_max_isa=SSE4_2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x1 = np.ones((3,), jnp.bfloat16)
x0 = np.ones((3,), jnp.bfloat16)

def f(x1, x0):
    t2 = lax.max(x1, x0)
    return -t2
run = jax.jit(f)

result = run(x1, x0)
jax.block_until_ready(result)
