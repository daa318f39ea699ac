# dot f32 scalar @ scalar ,-> precision=BF16_BF16_F32_X3
# wrong: 1 of 1 elements wrong, lost precision: -0.420661926 at [], not -0.419784095
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

a = np.array([0.6189267039299011], jnp.float32).reshape(())
b = np.array([-0.6782452464103699], jnp.float32).reshape(())

def f(a, b):
    return lax.dot_general(a, b, (((), ()), ((), ())), precision='BF16_BF16_F32_X3')
run = jax.jit(f)

result = run(a, b)
got = np.asarray(result).astype(float)
want = np.array([-0.4197840948168938], float).reshape(())
np.testing.assert_allclose(got[()], want[()], rtol=0, atol=0.00010269907939250884, err_msg='WRONG RESULT')
