# pool f32 max scalar grad(0)
# crash: SIGABRT: hlo_computation.cc:226: Check failed: param_instructions_[param_no] == nullptr 
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((), jnp.float32)
g1 = np.ones((), jnp.float32)

def f(x):
    return lax.reduce_window(x, np.array(-np.inf, jnp.float32), lax.max, (), (), ())
def f1(x, g1):
    return jax.vjp(lambda x: f(x), x)[1](g1)[0]
run = jax.jit(f1)

result = run(x, g1)
jax.block_until_ready(result)
