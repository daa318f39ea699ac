# dot bf16->f32 2x2x2 @ 2x2x2 abc,dac->abd
# wrong: 8 of 8 elements wrong, lost precision: -0.9609375 at [0, 0, 0], not -0.96131897
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

a = np.array([0.98046875, 0, 1.453125, 1.328125, 1.96875, -1.0546875, 1.4296875, -0.69140625], jnp.bfloat16).reshape((2,
    2, 2))
b = np.array([-0.98046875, 0.90234375, -0.94921875, 1.921875, 0.84765625, -1.359375, -1.765625, 0.546875],
    jnp.bfloat16).reshape((2, 2, 2))

def f(a, b):
    return lax.dot_general(a, b, (((2,), (2,)), ((0,), (1,))), preferred_element_type=jnp.float32)
run = jax.jit(f)

result = run(a, b)
got = np.asarray(result).astype(float)
want = np.array([-0.9613189697265625, 0.8311004638671875, -0.226318359375, -0.57366943359375, -3.895751953125,
    -4.0528564453125, -2.685882568359375, -2.90240478515625], float).reshape((2, 2, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
