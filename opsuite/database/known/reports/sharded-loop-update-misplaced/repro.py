# tiled_expand f32 2x1 to 2x1 view=2x1 tile=1x1 sharded(in1[0],in1[1] on 2x2 auto)
# wrong: 1 of 6 elements wrong: 5 at [1, 0], not 7
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=4'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.array([1, 7], jnp.float32).reshape((2, 1))
out = np.array([-5, 1, 5, 5, 7, -3], jnp.float32).reshape((3, 2))

mesh = jax.sharding.Mesh(np.array(jax.devices()[:4]).reshape((2, 2)), ('i', 'j'))
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x, out):
    t2 = lax.with_sharding_constraint(out, sharded('i', 'j'))
    return lax.scan(
        lambda whole, at: (lax.dynamic_update_slice(whole, jnp.where(
            (jnp.indices((2, 1)).T + at < np.array((2, 1))).all(-1).T,
            lax.scan(
                lambda view, to: (lax.dynamic_update_slice(view, lax.broadcast_in_dim(
                    lax.dynamic_slice(x, (at + to) * np.int32((1, 1)), (1, 1)), (1, 1), (0, 1)), to), None),
                jnp.zeros((2, 1), x.dtype), np.indices((2, 1), np.int32).reshape(2, -1).T * np.int32((1, 1)),
            )[0][:2, :1],
            lax.dynamic_slice(whole, at, (2, 1))), at), None),
        t2, np.indices((1, 1), np.int32).reshape(2, -1).T * np.int32((2, 1)),
    )[0]
run = jax.jit(f)

result = run(x, out)
got = np.asarray(result).astype(float)
want = np.array([1, 1, 7, 5, 7, -3], float).reshape((3, 2))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
