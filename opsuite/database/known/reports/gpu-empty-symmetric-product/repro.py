# linalg f32 symmetric_product 1x0
# error: JaxRuntimeError: INTERNAL: jaxlib/gpu/solver_interface.cc:303: operation cublasSsyrk_v2(handle, uplo, trans, n, k, alpha, a, lda, beta, c, n) failed: cuBlas invalid value error [executable_name
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([], jnp.float32).reshape((1, 0))
c = np.array([1], jnp.float32).reshape((1, 1))

def f(a, c):
    return lax.linalg.symmetric_product(a, c, alpha=1.0, beta=0.0, symmetrize_output=False)
run = jax.jit(f)

for result in (run(a, c) for _ in range(20)):
    jax.block_until_ready(result)
