# graph f64 (f64[4,39]) fft(rfft)
# wrong: 20 of 80 elements wrong, NaN: -18+nanj at [3, 0], not -18+0j
import os
os.environ.update({'JAX_ENABLE_X64': '1'})
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

REPEAT = 262139
def noise(index: np.ndarray, seed: int) -> np.ndarray:
    z = (index.astype("u8") + np.uint64(seed << 29)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return ((z ^ z >> np.uint64(29)) >> np.uint64(1)).astype("i8")
def make_picks(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.asarray(table[places])
def data(
    shape: tuple, dtype: np.dtype, seed: int, low: int, span: int,
    signed: bool = False, scale: float = 1, spread: int = 1, period: int = 1, phase: int = 0, holes: int = 0,
) -> np.ndarray:  # fmt: skip
    index = np.arange(min(np.prod(shape, dtype=int), REPEAT))

    def part(salt: int) -> np.ndarray:
        z = noise(index, seed * 8 + salt)
        x = ((z >> 1) % span + low) * (1 - 2 * (z & signed))
        return x if scale == 1 else x * scale / 2.0 ** (noise(index, seed * 8 + salt + 1) % spread)

    x = part(0) + 1j * part(2) if np.dtype(dtype).kind == "c" else part(0)
    if period > 1:
        x = x * (noise(index, seed * 8 + 4) % period == phase)
    if holes:
        x = x * (noise(index, seed * 8 + 5) % holes > 0)
    return np.resize(x.astype(dtype), shape)
x1 = make_picks(np.array([np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 2, -3, 1, -1, 2, -3, 1, -1, 2, -3, 1, -1, 2, -3, 1, -1, 2, -3, 1,
    -1, 2, -3, 1, -1, 2, -3, 1, -1, 2, -3], jnp.float64), data((4, 39), jnp.int64, 372993966, 0, 37))

def f(x1):
    return lax.fft(x1, 'rfft', (39,))
run = jax.jit(f)

result = run(x1)
got = np.asarray(result).astype(complex)
want = np.array([complex('nan+0j'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'),
    complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'),
    complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'),
    complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'),
    complex('nan+0j'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'),
    complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'),
    complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'),
    complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'),
    complex('inf+0j'), complex('nan+infj'), complex('nan-infj'), complex('inf+nanj'), complex('-inf+nanj'),
    complex('nan-infj'), complex('nan+infj'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'),
    complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), complex('-inf-infj'), complex('nan+nanj'),
    complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), complex('nan+nanj'), -18+0j,
    -0.2460280461343447-4.423919623542573j, -9.923555189418304-4.554140549764385j,
    -26.42186350639441+10.495659759492806j, 2.655891798823174-12.126016439138125j,
    -0.5703752846430052+1.859912847033937j, -5.925324700587888-7.379003109258726j,
    11.238145982896317-10.120346397309495j, -8.058510263325132+5.014141916301723j,
    0.8800666033867124+2.080363966805394j, -7.365151239079433-11.232792613092958j,
    -4.764478479164662+14.39776501589635j, 0.2709796200177321+1.5429000142569462j, -4.5+7.794228634059947j,
    2.9484679542137906-11.035579517993611j, 4.3783577752892455+2.0586681084714904j,
    0.5394371154546707-15.64966070531197j, -6.578454126679867-7.544284547266234j, 3.317784208288601-1.7874200002516363j,
    -1.375390222943203-1.1369986882478536j], complex).reshape((4, 20))
np.testing.assert_allclose(got[(3, 0)], want[(3, 0)], rtol=0, atol=1.2035570875109675e-12, err_msg='WRONG RESULT')
