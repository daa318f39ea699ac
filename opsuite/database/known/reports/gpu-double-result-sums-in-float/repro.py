# dot bf16->f64 65x3 @ 65x9 ba,bc->ac
# wrong: 1 of 27 elements wrong, lost precision: 14.460756301879883 at [2, 2], not 14.460757255554199
import os
os.environ.update({'JAX_ENABLE_X64': '1'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.devices()[0].platform == 'gpu'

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
a = data((65, 3), jnp.bfloat16, 1793396024, 128, 128, True, 0.0078125, 4, 1, 0, 0)
b = data((65, 9), jnp.bfloat16, 4092353666, 128, 128, True, 0.0078125, 4, 1, 0, 0)

def f(a, b):
    return lax.dot_general(a, b, (((0,), (0,)), ((), ())), preferred_element_type=jnp.float64)
run = jax.jit(f)

result = run(a, b)
got = np.asarray(result).astype(float)
want = np.array([-6.00693416595459, -3.7284088134765625, 4.290104866027832, 4.631467819213867, -1.1838674545288086,
    -7.8647308349609375, -7.616231918334961, 1.8362846374511719, -7.148113250732422, 4.50579833984375,
    -11.366479873657227, -6.447221755981445, 9.034111022949219, 4.473650932312012, -1.8707714080810547,
    -3.1605424880981445, -2.1408567428588867, -6.139838218688965, -7.4803266525268555, -0.35284996032714844,
    14.4607572555542, -8.992454528808594, -3.7804670333862305, -1.108382225036621, -0.2462310791015625,
    -3.5643720626831055, 8.584118843078613], float).reshape((3, 9))
np.testing.assert_array_equal(got, want, 'WRONG RESULT')
