# accuracy c64 sinh at -0.00012519996+0.00043832153j
# wrong: sinh at -0.00012519996+0.00043832153j is -0.000125259161+0.000438321556j, not -0.000125199952+0.000438321517j: 2.03e+03 ulps off, where the budget is 50
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([-0.0001251999638043344+0.00043832152732647955j], jnp.complex64)

def f(x):
    return lax.sinh(x)
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(complex)
want = np.array([-0.00012519995210435094+0.00043832151672635515j], complex)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=1.5639034547968026e-09, err_msg='WRONG RESULT')
