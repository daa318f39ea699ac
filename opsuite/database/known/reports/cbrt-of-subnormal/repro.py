# accuracy f32 cbrt at 1.1754942e-38
# wrong: cbrt at 1.1754942e-38 is -5.59517354e-16, not 2.27373666e-13: 1.68e+07 ulps off, where the budget is 1
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1.1754942106924411e-38], jnp.float32)

def f(x):
    return lax.cbrt(x)
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([2.2737366640821359e-13], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=2.2737366640821369e-13, err_msg='WRONG RESULT')
