# linalg f32 qr 2x3 pivoting round_trip grad(0)
# wrong: 2 of 6 elements wrong: -1.11556578 at [0, 2], not 4
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

a = np.array([0.3595474064350128, 0.6402576565742493, 0.690947413444519, -1.08536696434021, -0.2438754141330719,
    0.9979432225227356], jnp.float32).reshape((2, 3))
g1 = np.array([4, 6, 4, 3, -2, -4], jnp.float32).reshape((2, 3))

def f(a):
    return (lambda q, r, p: jnp.take_along_axis(jnp.einsum('...ij,...kj,...kl,...lz->...iz', q, q.conj(), q, jnp.triu(r), precision='highest'), jnp.argsort(p)[..., None, :], -1))(*lax.linalg.qr(a, full_matrices=False, pivoting=True))
def f1(a, g1):
    return jax.vjp(lambda a: f(a), a)[1](g1)[0]
run = jax.jit(f1)

result = run(a, g1)
got = np.asarray(result).astype(float)
want = np.array([4, 6, 4, 3, -2, -4], float).reshape((2, 3))
np.testing.assert_allclose(got[(0, 2)], want[(0, 2)], rtol=0, atol=3.75354612439159e-05, err_msg='WRONG RESULT')
