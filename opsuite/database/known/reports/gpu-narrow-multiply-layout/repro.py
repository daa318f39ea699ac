# ragged_dot f4e2m1fn 1x1 @ 2x1 ab,b->a ragged rows in 2
# error: JaxRuntimeError: INVALID_ARGUMENT: during context [hlo verifier]: The XLA CPU/GPU backend does not support custom element sizes on non-sub-byte types: %convert = f32[2]{0:E(4)} convert(%multipl
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.ones((1, 1), jnp.float4_e2m1fn)
b = np.ones((2, 1), jnp.float4_e2m1fn)
sizes = np.ones((2,), jnp.int32)

def f(a, b, sizes):
    return lax.ragged_dot_general(a, b, sizes, lax.RaggedDotDimensionNumbers((((1,), (1,)), ((), ())), [0], [0]))
run = jax.jit(f)

result = run(a, b, sizes)
jax.block_until_ready(result)
