# accuracy f32 bessel_i1e' in forward mode at 1.4185675e+26
# wrong: bessel_i1e' at 1.4185675e+26 is -3.38813179e-21, not -1.18060617e-40: 2.42e+24 ulps off, where the budget is 26
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1.4185675319891161e+26], jnp.float32)

def f(x):
    return jax.jvp(lambda x: lax.bessel_i1e(x), [x], [jnp.ones_like(x)])[1]
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([-1.1806061652995908e-40], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=1.1873040579623794e-38, err_msg='WRONG RESULT')
