# ragged_dot f32 1x1x1 @ 1x1x1 abc,abc-> ragged contracting[2] in 1
# error: JaxRuntimeError: INTERNAL: during context [hlo verifier]: RET_CHECK failure (external/xla+/xla/service/hlo_verifier.cc:1603) output_dimension >= 0 && output_dimension < broadcast->shape().dimen
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.ones((1, 1, 1), jnp.float32)
b = np.ones((1, 1, 1), jnp.float32)
sizes = np.ones((1,), jnp.int32)

def f(a, b, sizes):
    return lax.ragged_dot_general(a, b, sizes, lax.RaggedDotDimensionNumbers((((0, 1, 2), (0, 1, 2)), ((), ())), [2], []))
run = jax.jit(f)

result = run(a, b, sizes)
jax.block_until_ready(result)
