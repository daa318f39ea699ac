# linalg f32 eigh 2x2 round_trip jvp(0)
# wrong: 4 of 4 elements wrong: -1.34653831 at [0, 0], not -2
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([0.7834067344665527, -2, 0.7032570838928223, -1.2834067344665527], jnp.float32).reshape((2, 2))
d1a = np.array([-2, 2, -4, -3], jnp.float32).reshape((2, 2))

def f(a):
    return (lambda v, w: jnp.einsum('...ij,...kj,...kl,...l,...zl->...iz', v, v.conj(), v, w, v.conj(), precision='highest'))(*lax.linalg.eigh(a, lower=True, symmetrize_input=False))
def f1(a, d1a):
    return jax.jvp(lambda a: f(a), [a], [d1a])[1]
run = jax.jit(f1)

result = run(a, d1a)
got = np.asarray(result).astype(float)
want = np.array([-2, -4, -4, -3], float).reshape((2, 2))
np.testing.assert_allclose(got[(0, 0)], want[(0, 0)], rtol=0, atol=4.046097457045827e-05, err_msg='WRONG RESULT')
