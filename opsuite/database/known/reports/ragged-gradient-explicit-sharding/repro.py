# ragged_dot f32 1x3 @ 1x1x3 ab,cb->ac ragged rows in 1 grad(1) sharded(in1[2] on 3 explicit)
# error: ValueError: Sharding spec ('i',) implies that array axis 2 is partitioned 3 times, but does not evenly divide the dimension size 1. Got shape: (1, 3, 1) and sharding NamedSharding(mesh=Abstract
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=3'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

a = np.ones((1, 3), jnp.float32)
b = np.ones((1, 1, 3), jnp.float32)
sizes = np.ones((1,), jnp.int32)
g1 = np.ones((1, 1), jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:3]).reshape((3,)), ('i',), axis_types=(jax.sharding.AxisType.Explicit,) * 1)
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(a, b, sizes):
    t2 = jax.sharding.reshard(b, sharded(None, None, 'i'))
    t4 = lax.ragged_dot_general(a, t2, sizes, lax.RaggedDotDimensionNumbers((((1,), (2,)), ((), ())), [0], [0]), out_sharding=sharded(None, None))
    return jax.sharding.reshard(t4, sharded(None, None))
def f1(a, b, sizes, g1):
    return jax.vjp(lambda b: f(a, b, sizes), b)[1](g1)[0]
run = jax.jit(f1)

with jax.set_mesh(mesh):
    result = run(jax.device_put(a, sharded()), jax.device_put(b, sharded()), jax.device_put(sizes, sharded()), jax.device_put(g1, sharded()))
    jax.block_until_ready(result)
