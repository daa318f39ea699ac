# linalg f32 eigh 6x6 upper algorithm=qr
# wrong: "w are the eigenvalues" fails by 410 times its limit: 1.08173389e-27 at [0, 0, 3], not 1.07705807e-27
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([1.1046951197660468e-27, -4.087372713506351e-28, 1.4009463582659309e-28, 1.5653327845922666e-28,
    -1.154981511725862e-28, -2.590047163404071e-28, 1.6155871338926322e-27, -6.9656827191128525e-28,
    4.0108921094847894e-28, 8.747955141535814e-28, -1.1785757183626856e-28, 8.727657284369431e-29,
    1.6155871338926322e-27, 1.6155871338926322e-27, 1.0521510323547993e-27, -1.395155448035023e-28,
    -1.897762617097465e-29, -1.5444744818120668e-28, 8.077935669463161e-28, -2.4233807008389483e-27,
    -1.6155871338926322e-27, 7.845747962780266e-28, 7.297477355848268e-29, 1.9102614510467074e-29,
    8.077935669463161e-28, 2.4233807008389483e-27, 1.6155871338926322e-27, 2.4233807008389483e-27,
    -8.207275346738374e-28, 6.116294650564611e-28, 1.6155871338926322e-27, -1.6155871338926322e-27,
    8.077935669463161e-28, 8.077935669463161e-28, -1.6155871338926322e-27, 8.646232336698141e-28],
    jnp.float32).reshape((6, 6))

def f(a):
    t1, t2 = lax.linalg.eigh(a, lower=False, symmetrize_input=False, implementation=lax.linalg.EighImplementation.QR)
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
        "w ascends": equal(column(w), column(w if unsorted else np.sort(w))),
        "A V = V W": (a @ v, v * w[:, None], size),
        "V^H V = I": orthonormal(v),
    }
got, want, _ = eigh(a.astype(float).reshape((1, 6, 6)), np.asarray(result[0]).astype(float).reshape((1, 6, 6)), np.asarray(result[1]).astype(float).reshape((1, 6)), upper=True, symmetrize=False, unsorted=False, skip_first=0)['w are the eigenvalues']
residual = abs(got - want)[0, :, 3].sum()  # Of one column of one matrix.
assert residual <= 1.1099366299693663e-31, ('WRONG RESULT', 'w are the eigenvalues', residual)
