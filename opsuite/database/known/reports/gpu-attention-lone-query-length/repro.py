# attention bf16 1x1x1x8 over 1x1x1x8 query_lengths cudnn
# wrong: 8 of 8 elements wrong, data where zeros belong: 1 at [0, 0, 0, 0], not 0
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

q = np.array([0, 0, 0, 0, 0, 0, 0, 0], jnp.bfloat16).reshape((1, 1, 1, 8))
k = np.array([0, 0, 0, 0, 0, 0, 0, 0], jnp.bfloat16).reshape((1, 1, 1, 8))
v = np.array([1, -1, 1, 1, 1, 1, -1, 1], jnp.bfloat16).reshape((1, 1, 1, 8))
q_lengths = np.array([0], jnp.int32)

def f(q, k, v, q_lengths):
    return jax.nn.dot_product_attention(q, k, v, query_seq_lengths=q_lengths, implementation='cudnn')
run = jax.jit(f)

result = run(q, k, v, q_lengths)
got = np.asarray(result).astype(float)
want = np.array([0, 0, 0, 0, 0, 0, 0, 0], float).reshape((1, 1, 1, 8))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
