# graph bf16 (bf16[1], f32[1], bf16[], f32[]) fold[minimum compare(le) not compare(eq)]
# error: JaxRuntimeError: INTERNAL: during context [hlo verifier]: Seen floating point types of different precisions in %reduce.11 = (bf16[], f32[]) reduce(%x2.1, %x1.1, %x3.1, %x0.1), dimensions={0}, t
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x2 = np.ones((1,), jnp.bfloat16)
x1 = np.ones((1,), jnp.float32)
x3 = np.ones((), jnp.bfloat16)
x0 = np.ones((), jnp.float32)

def f(x2, x1, x3, x0):
    def body_t4(x0, x1, x2, x3):
        t0 = lax.min(x1, x3)
        t1 = x0 <= x2
        t2 = ~t1
        t3 = x2 == x2
        t4 = t2 & t3
        t5 = lax.select(t4, x1, t0)
        t6 = x2 <= x0
        t7 = ~t6
        t8 = x0 == x0
        t9 = t7 & t8
        t10 = lax.select(t9, x3, t5)
        t11 = lax.max(x0, x2)
        return [t11, t10]
    t4, t5 = lax.reduce([x2, x1], [x3, x0], lambda a, b: body_t4(*a, *b), (0,))
    return t5
run = jax.jit(f)

result = run(x2, x1, x3, x0)
jax.block_until_ready(result)
