# graph s2 (s2[2], s32[]) dynamic_update_slice
# wrong: 1 of 2 elements wrong, data where zeros belong: -1 at [1], not 0
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x4 = np.array([-1, 0], jnp.int2)
x3 = np.array([0], jnp.int32).reshape(())

def f(x4, x3):
    return lax.dynamic_update_slice_in_dim(x4, jnp.full((1,), -2, jnp.int2), x3, 0)
run = jax.jit(f)

result = run(x4, x3)
got = np.asarray(result).astype(int)
want = np.array([-2, 0], int)
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
