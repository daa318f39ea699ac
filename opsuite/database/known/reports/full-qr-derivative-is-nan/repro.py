# linalg f32 qr 3x2 full round_trip jvp(0)
# wrong: 6 of 6 elements wrong, NaN: nan at [0, 0], not -4
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

a = np.array([0, 0, 0, -1, -1, 0], jnp.float32).reshape((3, 2))
d1a = np.array([-4, 1, 3, -6, -6, 6], jnp.float32).reshape((3, 2))

def f(a):
    return (lambda q, r: jnp.einsum('...ij,...kj,...kl,...lz->...iz', q, q.conj(), q, jnp.triu(r), precision='highest'))(*lax.linalg.qr(a, full_matrices=True))
def f1(a, d1a):
    return jax.jvp(lambda a: f(a), [a], [d1a])[1]
run = jax.jit(f1)

result = run(a, d1a)
got = np.asarray(result).astype(float)
want = np.array([-4, 1, 3, -6, -6, 6], float).reshape((3, 2))
np.testing.assert_allclose(got[(0, 0)], want[(0, 0)], rtol=0, atol=1.8582889161252848e-05, err_msg='WRONG RESULT')
