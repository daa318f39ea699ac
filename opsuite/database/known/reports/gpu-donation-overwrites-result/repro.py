# graph s32 (s32[], s32[], s32[], s32[]) not donate
# wrong: 1 of 1 elements wrong: -4 at [], not 6
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x1 = np.array([-7], jnp.int32).reshape(())
x100 = np.array([-4], jnp.int32).reshape(())
x101 = np.array([6], jnp.int32).reshape(())
x102 = np.array([4], jnp.int32).reshape(())

def f(x1, x100, x101, x102):
    t4 = ~x1
    return t4, t4, t4, x100, x101, x102
run = jax.jit(f, donate_argnums=(0, 1, 2, 3))

result = run(jnp.array(x1), jnp.array(x100), jnp.array(x101), jnp.array(x102))
result = result[1]
got = np.asarray(result).astype(int)
want = np.array([6], int).reshape(())
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
