# dot pred,s4 scalar @ 1 ,a->a
# error: JaxRuntimeError: INVALID_ARGUMENT: during context [hlo verifier]: The XLA CPU/GPU backend does not support custom element sizes on non-sub-byte types: %reshape.1 = pred[1]{0:E(4)} reshape(%a.1)
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.ones((), jnp.bool_)
b = np.ones((1,), jnp.int4)

def f(a, b):
    return lax.dot_general(a, b, (((), ()), ((), ())))
run = jax.jit(f)

result = run(a, b)
jax.block_until_ready(result)
