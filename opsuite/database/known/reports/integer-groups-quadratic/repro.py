# conv s32 16x4096x3x3 * 12288x1x2x2 feature_groups=4096
# hang: no answer after 15 s of running
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
import faulthandler; faulthandler.dump_traceback_later(15, exit=True)

def noise(index, seed):
    z = (index.astype("u8") + np.uint64(seed << 29)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return ((z ^ z >> np.uint64(29)) >> np.uint64(1)).astype("i8")
def data(shape, dtype, seed, low, span, signed, *more):
    index, (scale, spread, period, phase, holes) = np.arange(min(np.prod(shape, dtype=int), 262139)), more
    parts = []
    for k in (0, 2) if np.dtype(dtype).kind == "c" else (0,):
        z = noise(index, seed * 8 + k)
        x = ((z >> 1) % span + low) * (1 - 2 * (z & signed))
        parts.append(x * scale / 2.0 ** (noise(index, seed * 8 + k + 1) % spread) if scale != 1 else x)
    x = parts[0] + 1j * parts[1] if parts[1:] else parts[0]
    x = x * (noise(index, seed * 8 + 4) % period == phase) if period > 1 else x
    return np.resize((x * (noise(index, seed * 8 + 5) % holes > 0) if holes else x).astype(dtype), shape)
x = data((16, 4096, 3, 3), jnp.int32, 275833134, 1, 3, True, 1, 1, 1, 0, 0)
w = data((12288, 1, 2, 2), jnp.int32, 2161114303, 1, 3, True, 1, 1, 1, 0, 0)

def f(x, w):
    return lax.conv_general_dilated(x, w, (1, 1), ((0, 0), (0, 0)), feature_group_count=4096)
run = jax.jit(f)

for result in (run(x, w) for _ in range(20)):
    jax.block_until_ready(result)
