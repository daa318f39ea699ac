# graph f32 (f32[], f32[], f32[]) clamp maximum
# wrong: 1 of 1 elements wrong: 1.43177593 at [], not 1.88965929
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x1 = np.array([1.8896592855453491], jnp.float32).reshape(())
x5 = np.array([-0.7960472106933594], jnp.float32).reshape(())
x2 = np.array([1.4317759275436401], jnp.float32).reshape(())

def f(x1, x5, x2):
    t3 = lax.clamp(x1, x5, x2)
    return lax.max(t3, x1)
run = jax.jit(f)

result = run(x1, x5, x2)
got = np.asarray(result).astype(float)
want = np.array([1.8896592855453491], float).reshape(())
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
