# graph s4 (s4[]) popcnt
# wrong: 1 of 1 elements wrong: 6 at [], not 2
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x0 = np.array([-4], jnp.int4).reshape(())

def f(x0):
    return lax.population_count(x0)
run = jax.jit(f)

result = run(x0)
got = np.asarray(result).astype(int)
want = np.array([2], int).reshape(())
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
