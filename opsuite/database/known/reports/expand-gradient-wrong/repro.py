# expand f32 2x2 to 2x2x1 along 1,0 grad(0)
# wrong: 2 of 4 elements wrong, transposed (axes 0 and 1): -0.956577241 at [0, 1], not 1.89803827
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1.4805846214294434, -1.9000691175460815, -1.8789293766021729, 0.7251850962638855],
    jnp.float32).reshape((2, 2))
g1 = np.array([-1.3467625379562378, -0.9565772414207458, 1.8980382680892944, -0.7652829885482788],
    jnp.float32).reshape((2, 2, 1))

def f(x):
    return lax.broadcast_in_dim(x, (2, 2, 1), (1, 0))
def f1(x, g1):
    return jax.vjp(lambda x: f(x), x)[1](g1)[0]
run = jax.jit(f1)

result = run(x, g1)
got = np.asarray(result).astype(float)
want = np.array([-1.3467625379562378, 1.8980382680892944, -0.9565772414207458, -0.7652829885482788], float).reshape((2, 2))
np.testing.assert_allclose(got[(0, 1)], want[(0, 1)], rtol=0, atol=2.2626380738694287e-07, err_msg='WRONG RESULT')
