# linalg f32 tridiagonal 16x16
# wrong: "Q^H Q = I" fails by 8.32e+03 times its limit: 0.681912278 at [0, 5, 5], not 1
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
a = make_arranged(make_unread(make_symmetric(data((1, 16, 16), jnp.float64, 374607, 1, 1), 'hermitian'), data((1, 16, 16), jnp.float64, 374608, 1, 3, signed=True, holes=0), 'lower', False), (16, 16), jnp.float32, (0, 1), 1.0)

def f(a):
    t1, t2, t3, t4 = lax.linalg.tridiagonal(a, lower=True)
    return t1, t2, t3, t4
run = jax.jit(f)

result = run(a)
def norm(a: np.ndarray) -> np.ndarray:
    return abs(a).sum(-2).max(-1, initial=0)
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
def column(x: np.ndarray) -> np.ndarray:
    return x[..., None]
def reflected(a: np.ndarray, taus: np.ndarray, c: np.ndarray) -> np.ndarray:
    """Q @ c, for the Q whose Householder reflectors stand below the diagonal of `a`."""
    k = taus.shape[-1]
    v = np.tril(a[..., :k], -1) + np.eye(a.shape[-2], k)
    # How much of each vector is taken from c depends on what the later ones took.
    return c - v @ np.linalg.solve(np.eye(k) + column(taus) * np.triu(adjoint(v) @ v, 1), column(taus) * adjoint(v) @ c)
def tridiagonal(
    a: np.ndarray, packed: np.ndarray, d: np.ndarray, e: np.ndarray, taus: np.ndarray, *, upper: bool
) -> dict:
    n = a.shape[-1]
    a = hermitian(a, upper, False)
    if upper:  # It is the same reduction, from the other corner.
        a, packed = a[:, ::-1, ::-1], packed[:, ::-1, ::-1]
        d, e, taus = d[:, ::-1], e[:, ::-1], taus[:, ::-1]
    q = np.zeros_like(packed) + np.eye(n)
    q[:, 1:, 1:] = reflected(packed[:, 1:, :-1], taus, np.eye(n - 1))
    t = d[:, None] * np.eye(n)
    t[:, 1:, :-1] += e[:, None] * np.eye(n - 1)
    return {
        "Q T Q^H = A": (q @ hermitian(t, False, False) @ adjoint(q), a, n * norm(a)),
        "Q^H Q = I": orthonormal(q),
        "the matrix holds d and e": (np.tril(np.triu(packed, -1)), t, n * norm(a)),
    }
got, want, _ = tridiagonal(a.astype(float).reshape((1, 16, 16)), np.asarray(result[0]).astype(float).reshape((1, 16, 16)), np.asarray(result[1]).astype(float).reshape((1, 16)), np.asarray(result[2]).astype(float).reshape((1, 15)), np.asarray(result[3]).astype(float).reshape((1, 15)), upper=False)['Q^H Q = I']
residual = abs(got - want)[0, :, 5].sum()  # Of one column of one matrix.
assert residual <= 0.00011444091796875, ('WRONG RESULT', 'Q^H Q = I', residual)
