# accuracy c64 acosh' in forward mode at -8.24668-0.0j
# wrong: acosh' at -8.24668-0.0j is 0.122162387-4.43345515e-16j, not -0.122162393-0j: 3.28e+07 ulps off, where the budget is 104
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([complex('-8.24668025970459-0j')], jnp.complex64)

def f(x):
    return jax.jvp(lambda x: lax.acosh(x), [x], [jnp.ones_like(x)])[1]
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(complex)
want = np.array([complex('-0.12216239259368468-0j')], complex)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=8.044208363311434e-07, err_msg='WRONG RESULT')
