# accuracy f8e4m3fn atan2' in x in forward mode at 0.46875,0.5
# wrong: atan2' in x at 0.46875,0.5 is nan, not 1.06444906
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([0.46875], jnp.float8_e4m3fn)
y = np.array([0.5], jnp.float8_e4m3fn)

def f(x, y):
    return jax.jvp(lambda x: lax.atan2(x, y), [x], [jnp.ones_like(x)])[1]
run = jax.jit(f)

result = run(x, y)
got = np.asarray(result).astype(float)
want = np.array([1.0644490644490645], float)
np.testing.assert_allclose(got[(0,)], want[(0,)], rtol=0, atol=2.0863087700992544, err_msg='WRONG RESULT')
