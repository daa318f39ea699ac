# accuracy f32 rsqrt' in forward mode at 1.3449686e-26
# wrong: rsqrt' at 1.3449686e-26 is -inf, not -3.20554449e+38
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1.3449685544309596e-26], jnp.float32)

def f(x):
    return jax.jvp(lambda x: lax.rsqrt(x), [x], [jnp.ones_like(x)])[1]
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([-3.2055444869622525e+38], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=1.6225927682921336e+32, err_msg='WRONG RESULT')
