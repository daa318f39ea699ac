# linalg f32 qr 1x1x1 pivoting round_trip grad(0)
# error: TypeError: All inputs to triangular_solve must have the same number of batch dimensions, but got [1, 2] batch dimensions for the inputs.
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

a = np.ones((1, 1, 1), jnp.float32)
g1 = np.ones((1, 1, 1), jnp.float32)

def f(a):
    return (lambda q, r, p: jnp.take_along_axis(jnp.einsum('...ij,...kj,...kl,...lz->...iz', q, q.conj(), q, jnp.triu(r), precision='highest'), jnp.argsort(p)[..., None, :], -1))(*lax.linalg.qr(a, full_matrices=False, pivoting=True))
def f1(a, g1):
    return jax.vjp(lambda a: f(a), a)[1](g1)[0]
run = jax.jit(f1)

result = run(a, g1)
jax.block_until_ready(result)
