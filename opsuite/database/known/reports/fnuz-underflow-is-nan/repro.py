# conv f8e4m3b11fnuz 2x16 * 66x16
# wrong: 1 of 132 elements wrong, NaN: nan at [0, 65], not -1.52587891e-05
import os
os.environ.update({'JAX_PLATFORMS': 'cpu'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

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
x = np.array([0.02734375, -0.1015625, -0.015625, 0.05078125, -0.109375, 0.140625, 0.125, 0.03125, -0.125, 0.05859375,
    -0.15625, -0.125, -0.0859375, 0.1171875, 0.125, 0.1875, -0.234375, -0.03125, -0.046875, 0.21875, -0.0625, 0.125,
    0.171875, 0.046875, -0.140625, 0.0390625, -0.02734375, -0.109375, -0.0703125, -0.21875, 0.01953125, -0.203125],
    jnp.float8_e4m3b11fnuz).reshape((2, 16))
w = data((66, 16), jnp.float8_e4m3b11fnuz, 2610108727, 8, 8, True, 0.015625, 4, 1, 0, 0)

def f(x, w):
    return lax.conv_general_dilated(x, w, (), ())
run = jax.jit(f)

result = run(x, w)
got = np.asarray(result)[[0], [65]].astype(float)  # Some of the wrong elements.
want = np.array([-1.52587890625e-05], float)
np.testing.assert_allclose(got[0], want[0], rtol=0, atol=0.9736519513579064, err_msg='WRONG RESULT')
