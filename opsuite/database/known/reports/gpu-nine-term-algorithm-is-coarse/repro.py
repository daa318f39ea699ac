# dot f32 2x2 @ 2x2 ab,bc->ac precision=BF16_BF16_F32_X9
# wrong: 4 of 4 elements wrong, lost precision: -0.419915199 at [0, 0], not -0.419784095
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

a = np.array([0.6189267039299011, 0, 1.5938026905059814, 1.6081135272979736], jnp.float32).reshape((2, 2))
b = np.array([-0.6782452464103699, 0.9156631827354431, -0.9237357974052429, 1.4457385540008545],
    jnp.float32).reshape((2, 2))

def f(a, b):
    return lax.dot_general(a, b, (((1,), (0,)), ((), ())), precision='BF16_BF16_F32_X9')
run = jax.jit(f)

result = run(a, b)
got = np.asarray(result).astype(float)
want = np.array([-0.4197840948168938, 0.5667283956004106, -2.5664611300084914, 3.7842981698660054], float).reshape((2, 2))
np.testing.assert_allclose(got[(0, 0)], want[(0, 0)], rtol=0, atol=6.005063941027679e-07, err_msg='WRONG RESULT')
