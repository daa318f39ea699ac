# linalg f32 eigh 3x3x16x16 symmetrize unsorted algorithm=qr
# wrong: "V^H V = I" fails by 8.32e+03 times its limit: 0.681912135 at [0, 0, 0], not 1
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
def make_arranged(stack: np.ndarray, shape: tuple, dtype: np.dtype, axes: tuple, scale: float) -> np.ndarray:
    batch = [size for axis, size in enumerate(shape) if axis not in axes]
    array = (stack * scale).reshape(*batch, *stack.shape[1:])
    return np.array(np.moveaxis(array, range(len(batch), len(shape)), axes), dtype, order="C")
def make_unread(a: np.ndarray, others: np.ndarray, read: str, poisoned: bool) -> np.ndarray:
    if read == "hermitian part":
        return a + (others - others.conj().swapaxes(1, 2)) * abs(a.real).max((1, 2), keepdims=True, initial=0) / 16
    rows, columns = np.indices(a.shape[1:])
    offset = (rows - columns) * (-1 if "upper" in read else 1)
    return np.where(offset >= ("strictly" in read), a, np.nan if poisoned else others)
def make_symmetric(a: np.ndarray, form: str) -> np.ndarray:
    adjoint = a.conj().swapaxes(1, 2)
    return a @ adjoint + np.eye(a.shape[1]) if form == "definite" else a + adjoint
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
a = make_arranged(make_unread(make_symmetric(data((9, 16, 16), jnp.float64, 13269451, 1, 1), 'hermitian'), data((9, 16, 16), jnp.float64, 13269452, 1, 3, signed=True, holes=0), 'hermitian part', False), (3, 3, 16, 16), jnp.float32, (2, 3), 1.0)

def f(a):
    t1, t2 = lax.linalg.eigh(a, lower=True, symmetrize_input=True, sort_eigenvalues=False, implementation=lax.linalg.EighImplementation.QR)
    return t1, t2
run = jax.jit(f)

result = run(a)
def norm(a: np.ndarray) -> np.ndarray:
    return abs(a).sum(-2).max(-1, initial=0)
def column(x: np.ndarray) -> np.ndarray:
    return x[..., None]
def adjoint(a: np.ndarray) -> np.ndarray:
    return a.conj().swapaxes(-1, -2)
def hermitian(a: np.ndarray, upper: bool, symmetrize: bool) -> np.ndarray:
    if symmetrize:
        return a / 2 + adjoint(a) / 2
    lower = np.tril(adjoint(a) if upper else a)
    return lower + adjoint(np.tril(lower, -1))
def orthonormal(q: np.ndarray) -> tuple:
    gram = adjoint(q) @ q
    return gram, np.broadcast_to(np.eye(q.shape[-1]), gram.shape), q.shape[-2]
def equal(got: np.ndarray, want: np.ndarray) -> tuple:
    return got, np.broadcast_to(want, got.shape), 0
def eigh(
    a: np.ndarray, v: np.ndarray, w: np.ndarray, *, upper: bool, symmetrize: bool, unsorted: bool, skip_first: int
) -> dict:
    a = hermitian(a, upper, symmetrize)
    size = a.shape[-1] * norm(a)
    exact = np.linalg.eigvalsh(a)[:, skip_first : skip_first + w.shape[-1]]
    return {
        "w are the eigenvalues": (np.sort(w)[:, None], exact[:, None], size),
        "A V = V W": (a @ v, v * w[:, None], size),
        "V^H V = I": orthonormal(v),
        "w ascends": equal(column(w), column(w if unsorted else np.sort(w))),
    }
got, want, _ = eigh(a.astype(float).reshape((9, 16, 16)), np.asarray(result[0]).astype(float).reshape((9, 16, 16)), np.asarray(result[1]).astype(float).reshape((9, 16)), upper=False, symmetrize=True, unsorted=True, skip_first=0)['V^H V = I']
residual = abs(got - want)[0, :, 0].sum()  # Of one column of one matrix.
assert residual <= 0.00011444091796875, ('WRONG RESULT', 'V^H V = I', residual)
