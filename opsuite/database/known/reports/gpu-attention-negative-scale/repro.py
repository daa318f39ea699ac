# attention bf16 1x2x1x8 over 1x1x1x8 scale=-0.5 cudnn
# wrong: 16 of 16 elements wrong, NaN: nan at [0, 0, 0, 0], not 3
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

q = np.array([1, -1, 1, -1, 1, -1, -1, 1, 1, -1, 1, 1, -1, 1, -1, -1], jnp.bfloat16).reshape((1, 2, 1, 8))
k = np.array([1, 1, -1, 1, 1, -1, -1, -1], jnp.bfloat16).reshape((1, 1, 1, 8))
v = np.array([3, 3, 1, 6, -7, 5, 3, 2], jnp.bfloat16).reshape((1, 1, 1, 8))

def f(q, k, v):
    return jax.nn.dot_product_attention(q, k, v, scale=-0.5, implementation='cudnn')
run = jax.jit(f)

result = run(q, k, v)
got = np.asarray(result).astype(float)
want = np.array([3, 3, 1, 6, -7, 5, 3, 2, 3, 3, 1, 6, -7, 5, 3, 2], float).reshape((1, 2, 1, 8))
np.testing.assert_allclose(got[(0, 0, 0, 0)], want[(0, 0, 0, 0)], rtol=0, atol=0.0704105921857691, err_msg='WRONG RESULT')
