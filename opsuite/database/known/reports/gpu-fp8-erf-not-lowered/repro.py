# accuracy f8e4m3fn erf at 1
# error: JaxRuntimeError: INVALID_ARGUMENT: CHLO => [StableHLO+Shape] => StableHLO failed;
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.ones((1,), jnp.float8_e4m3fn)

def f(x):
    return lax.erf(x)
run = jax.jit(f)

result = run(x)
jax.block_until_ready(result)
