# linalg f32 eig 2x2 round_trip matmul@out sum(amount=4)@in0 product(span=16)@in0 grad(0)
# wrong: 16 of 16 elements wrong, NaN: nan at [0, 0, 0], not 3.49555603e+09
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

a = np.array([1699, 1735, 1464, 1934, 1714, 1636, 1476, 1053, 1821, 1707, 1902, 1949, 1703, 1350, 1765, 1331],
    jnp.float32).reshape((4, 2, 2))
u1 = np.array([1488, 1470, 1361, 1107, 1441, 1166, 1854, 1878, 1919, 1150, 1621, 1584, 1386, 1859, 1810, 1454],
    jnp.float32).reshape((4, 2, 2))
u2 = np.array([1228, 1066], jnp.float32).reshape((2, 1))
g1 = np.array([1913, 1733], jnp.float32).reshape((1, 2))

def f(a, u1, u2):
    t2 = a * u1
    t3 = jnp.sum(t2, (0,), dtype=t2.dtype)
    t4 = (lambda w, v: jnp.einsum('...ij,...j,...jz->...iz', v, w, jnp.linalg.inv(v), precision='highest').real)(*lax.linalg.eig(t3, compute_left_eigenvectors=False, compute_right_eigenvectors=True, enable_eigvec_derivs=True))
    t6 = lax.dot_general(t4, u2, (((0,), (0,)), ((), ())))
    return lax.transpose(t6, (1, 0))
def f1(a, u1, u2, g1):
    return jax.vjp(lambda a: f(a, u1, u2), a)[1](g1)[0]
run = jax.jit(f1)

result = run(a, u1, u2, g1)
got = np.asarray(result).astype(float)
want = np.array([3495556032, 3128342280, 2775430138, 2045047446, 3385145324, 2481392584, 3780784332, 3469375884,
    4508045716, 2447342600, 3305637218, 2926246752, 3255941304, 3956182516, 3691056980, 2686087612], float).reshape((4,
    2, 2))
np.testing.assert_allclose(got[(0, 0, 0)], want[(0, 0, 0)], rtol=0, atol=22356.458261534237, err_msg='WRONG RESULT')
