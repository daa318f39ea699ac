# accuracy c64 asin' in forward mode at -1.8446746e+19+0.21298614j
# wrong: asin' at -1.8446746e+19+0.21298614j is -0-0j, not 6.25909866e-40-5.42101022e-20j: 1.68e+07 ulps off, where the budget is 104
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([-1.8446746272732807e+19+0.21298614144325256j], jnp.complex64)

def f(x):
    return jax.jvp(lambda x: lax.asin(x), [x], [jnp.ones_like(x)])[1]
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(complex)
want = np.array([6.259098659464004e-40-5.4210102161927457e-20j], complex)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=6.850089463112324e-25, err_msg='WRONG RESULT')
