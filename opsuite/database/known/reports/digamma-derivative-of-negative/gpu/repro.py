# accuracy f32 digamma' in forward mode at -12.5
# wrong: digamma' at -12.5 is -0.0768783912, not 9.79271918: 1.03e+07 ulps off, where the budget is 31
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.array([-12.5], jnp.float32)

def f(x):
    return jax.jvp(lambda x: lax.digamma(x), [x], [jnp.ones_like(x)])[1]
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([9.792719176487779], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=2.957292435823433e-05, err_msg='WRONG RESULT')
