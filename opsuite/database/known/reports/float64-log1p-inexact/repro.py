# accuracy f64 log1p at -0.4130248633644511
# wrong: log1p at -0.4130248633644511 is -0.53277281671966736, not -0.53277281671968046: 118 ulps off, where the budget is 2
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'JAX_ENABLE_X64': '1'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([-0.4130248633644511], jnp.float64)

def f(x):
    return lax.log1p(x)
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([-0.5327728167196805], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=2.486759812031848e-16, err_msg='WRONG RESULT')
