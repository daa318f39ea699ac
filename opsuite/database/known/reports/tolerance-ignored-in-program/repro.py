# graph f32 (f32[6]) tanh
# wrong: 1 of 6 elements wrong, lost precision: -0.128458411 at [5], not -0.128458434
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x0 = np.array([0.2211962193250656, 0.003179997904226184, 1.8466516733169556, 0.012904928997159004, -0.026310160756111145,
    -0.12917210161685944], jnp.float32)

def f(x0):
    return lax.tanh(x0, accuracy=lax.Tolerance(ulps=1))
run = jax.jit(f)

result = run(x0)
got = np.asarray(result).astype(float)
want = np.array([0.21765790620427541, 0.0031799871851467356, 0.95142960603467, 0.012904212661329727, -0.026304091590120256,
    -0.12845843361664347], float)
np.testing.assert_allclose(got[(5,)], want[(5,)], rtol=0, atol=1.532799052347463e-08, err_msg='WRONG RESULT')
