# accuracy f32 log2' in forward mode at 1.1754944e-38
# wrong: log2' at 1.1754944e-38 is inf, not 1.22730921e+38
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1.1754943508222875e-38], jnp.float32)

def f(x):
    return jax.jvp(lambda x: jnp.log2(x), [x], [jnp.ones_like(x)])[1]
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([1.2273092081469914e+38], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=9.127084321643252e+31, err_msg='WRONG RESULT')
