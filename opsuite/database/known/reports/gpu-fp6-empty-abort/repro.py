# expand f6e3m2fn scalar to 0
# crash: SIGABRT: literal.cc:2657: Unhandled primitive type F6E3M2FN
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

x = np.ones((), jnp.float6_e3m2fn)

def f(x):
    return lax.broadcast_in_dim(x, (0,), ())
run = jax.jit(f)

result = run(x)
jax.block_until_ready(result)
