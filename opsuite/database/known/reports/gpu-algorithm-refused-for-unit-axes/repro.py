# dot f32 1x1 @ 1x1x1x1 ba,cedb->aced precision=F64_F64_F64
# error: refused at some sizes or neighbours only: JaxRuntimeError: INVALID_ARGUMENT: Unsupported dot precision algorithm: 12
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

a = np.ones((1, 1), jnp.float32)
b = np.ones((1, 1, 1, 1), jnp.float32)

def f(a, b):
    return lax.dot_general(a, b, (((0,), (3,)), ((), ())), precision='F64_F64_F64')
run = jax.jit(f)

result = run(a, b)
jax.block_until_ready(result)
