# linalg f32 cholesky 2x2 round_trip grad(0)
# wrong: 2 of 4 elements wrong: -0.26962316 at [0, 1], not 0
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

a = np.array([1.0433186292648315, -2, -0.1406514197587967, 1.4566813707351685], jnp.float32).reshape((2, 2))
g1 = np.array([-6, 3, 3, -2], jnp.float32).reshape((2, 2))

def f(a):
    return (lambda f: jnp.einsum('...ij,...zj->...iz', f, f.conj(), precision='highest'))(lax.linalg.cholesky(a, symmetrize_input=False))
def f1(a, g1):
    return jax.vjp(lambda a: f(a), a)[1](g1)[0]
run = jax.jit(f1)

result = run(a, g1)
got = np.asarray(result).astype(float)
want = np.array([-6, 0, 6, -2], float).reshape((2, 2))
np.testing.assert_allclose(got[(0, 1)], want[(0, 1)], rtol=0, atol=0.0, err_msg='WRONG RESULT')
