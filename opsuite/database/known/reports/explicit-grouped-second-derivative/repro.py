# conv f32 1x3 * 3x1 feature_groups=3 grad(1) grad(0) sharded(in0[1] on 2x3 explicit)
# error: ValueError: Sharding spec ('j',) implies that array axis 1 is partitioned 3 times, but does not evenly divide the dimension size 1. Got shape: (3, 1) and sharding NamedSharding(mesh=AbstractMes
import os
os.environ.update({'JAX_PLATFORMS': 'cpu', 'XLA_FLAGS': '--xla_force_host_platform_device_count=6'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

x = np.ones((1, 3), jnp.float32)
w = np.ones((3, 1), jnp.float32)
g1 = np.ones((1, 3), jnp.float32)
g2 = np.ones((3, 1), jnp.float32)

mesh = jax.sharding.Mesh(np.array(jax.local_devices()[:6]).reshape((2, 3)), ('i', 'j'), axis_types=(jax.sharding.AxisType.Explicit,) * 2)
sharded = lambda *axes: jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
def f(x, w):
    t1 = jax.sharding.reshard(x, sharded(None, 'j'))
    t3 = lax.conv_general_dilated(t1, w, (), (), feature_group_count=3, out_sharding=sharded(None, None))
    return jax.sharding.reshard(t3, sharded(None, None))
def f1(x, w, g1):
    return jax.vjp(lambda w: f(x, w), w)[1](g1)[0]
def f2(x, w, g1, g2):
    return jax.vjp(lambda x: f1(x, w, g1), x)[1](g2)[0]
run = jax.jit(f2)

with jax.set_mesh(mesh):
    result = run(jax.device_put(x, sharded()), jax.device_put(w, sharded()), jax.device_put(g1, sharded()), jax.device_put(g2, sharded()))
    jax.block_until_ready(result)
