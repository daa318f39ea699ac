# accuracy c64 cosh' in forward mode at -5.902704e-38-1.4882508e-37j
# wrong: cosh' at -5.902704e-38-1.4882508e-37j is 0-1.48825083e-37j, not -5.90270409e-38-1.48825083e-37j: 5.27e+06 ulps off, where the budget is 104
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([-5.902704094779456e-38-1.4882508276982063e-37j], jnp.complex64)

def f(x):
    return jax.jvp(lambda x: lax.cosh(x), [x], [jnp.ones_like(x)])[1]
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(complex)
want = np.array([-5.902704094779456e-38-1.4882508276982063e-37j], complex)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=1.175614756016894e-38, err_msg='WRONG RESULT')
