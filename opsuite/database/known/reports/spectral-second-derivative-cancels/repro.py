# linalg f32 svd 2x1 round_trip jvp(0) grad(0)
# wrong: 2 of 2 elements wrong, data where zeros belong: -0.000298019586 at [0, 0], not 0
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

a = np.array([3, -2], jnp.float32).reshape((2, 1))
d1a = np.array([1, -3], jnp.float32).reshape((2, 1))
g2 = np.array([2, -3], jnp.float32).reshape((2, 1))

def f(a):
    return (lambda u, s, vh: jnp.einsum('...ij,...kj,...kl,...l,...lm,...nm,...nz->...iz', u, u.conj(), u, s, vh, vh.conj(), vh, precision='highest'))(*lax.linalg.svd(a, full_matrices=False))
def f1(a, d1a):
    return jax.jvp(lambda a: f(a), [a], [d1a])[1]
def f2(a, d1a, g2):
    return jax.vjp(lambda a: f1(a, d1a), a)[1](g2)[0]
run = jax.jit(f2)

result = run(a, d1a, g2)
got = np.asarray(result).astype(float)
want = np.array([0, 0], float).reshape((2, 1))
np.testing.assert_allclose(got[(0, 0)], want[(0, 0)], rtol=0, atol=0.00011916025840979704, err_msg='WRONG RESULT')
