# expand u4 1 to 1 along 0 pad@in0
# crash: SIGABRT: algebraic_simplifier.cc:617: Check failed: computation->Accept(this) is OK (INTERNAL: RET_CHECK failure (external/xla+/xla/hlo/transforms/simplifiers/algebraic_simplifier.cc:6179) equa
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

x = np.ones((1,), jnp.uint4)

def f(x):
    t1 = jnp.full((), 0, jnp.uint4)
    t2 = lax.pad(x, t1, ((-1, 1, 0),))
    return lax.broadcast_in_dim(t2, (1,), (0,))
run = jax.jit(f)

result = run(x)
jax.block_until_ready(result)
