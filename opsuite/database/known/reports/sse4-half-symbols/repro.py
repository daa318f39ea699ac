# dot f16 scalar @ scalar ,-> compiler_setting=sse4_2
# error: JaxRuntimeError: INTERNAL: Failed to materialize symbols: { (<xla_jit_dylib_0>, { multiply_convert_fusion }) }
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_cpu_max_isa=SSE4_2'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

a = np.ones((), jnp.float16)
b = np.ones((), jnp.float16)

def f(a, b):
    return lax.dot_general(a, b, (((), ()), ((), ())))
run = jax.jit(f)

result = run(a, b)
jax.block_until_ready(result)
