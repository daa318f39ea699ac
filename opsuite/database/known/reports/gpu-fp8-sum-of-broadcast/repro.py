# expand f8e4m3fnuz scalar to 248 sum(amount=2)@out
# wrong: 1 of 1 elements wrong, NaN: nan at [], not 46.5
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.array([0.1875], jnp.float8_e4m3fnuz).reshape(())

def f(x):
    t1 = lax.broadcast_in_dim(x, (248,), ())
    return jnp.sum(t1, (0,), dtype=t1.dtype)
run = jax.jit(f)

result = run(x)
got = np.asarray(result).astype(float)
want = np.array([46.5], float).reshape(())
np.testing.assert_allclose(got[()], want[()], rtol=0, atol=719.7734375000013, err_msg='WRONG RESULT')
