# tiled_expand s4 2x1 to 2x1 view=1x1 tile=1x1
# error: JaxRuntimeError: INTERNAL: Non-byte-aligned dimension in slice.
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

x = np.ones((2, 1), jnp.int4)
out = np.ones((3, 2), jnp.int4)

def f(x, out):
    return lax.scan(
        lambda whole, at: (lax.dynamic_update_slice(whole, jnp.where(
            (jnp.indices((1, 1)).T + at < np.array((2, 1))).all(-1).T,
            lax.scan(
                lambda view, to: (lax.dynamic_update_slice(view, lax.broadcast_in_dim(
                    lax.dynamic_slice(x, (at + to) * np.int32((1, 1)), (1, 1)), (1, 1), (0, 1)), to), None),
                jnp.zeros((1, 1), x.dtype), np.indices((1, 1), np.int32).reshape(2, -1).T * np.int32((1, 1)),
            )[0][:1, :1],
            lax.dynamic_slice(whole, at, (1, 1))), at), None),
        out, np.indices((2, 1), np.int32).reshape(2, -1).T * np.int32((1, 1)),
    )[0]
run = jax.jit(f)

result = run(x, out)
jax.block_until_ready(result)
