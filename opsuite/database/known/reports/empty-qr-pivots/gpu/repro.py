# linalg f32 qr 0x2 pivoting
# wrong: "p is a permutation" fails, zero: 0 at [0, 1, 0], not 1
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([], jnp.float32).reshape((0, 2))

def f(a):
    t1, t2, t3 = lax.linalg.qr(a, full_matrices=False, pivoting=True)
    return t1, t2, t3
run = jax.jit(f)

result = run(a)
def norm(a: np.ndarray) -> np.ndarray:
    return abs(a).sum(-2).max(-1, initial=0)
def column(x: np.ndarray) -> np.ndarray:
    return x[..., None]
def adjoint(a: np.ndarray) -> np.ndarray:
    return a.conj().swapaxes(-1, -2)
def orthonormal(q: np.ndarray) -> tuple:
    gram = adjoint(q) @ q
    return gram, np.broadcast_to(np.eye(q.shape[-1]), gram.shape), q.shape[-2]
def equal(got: np.ndarray, want: np.ndarray) -> tuple:
    return got, np.broadcast_to(want, got.shape), 0
def qr(a: np.ndarray, q: np.ndarray, r: np.ndarray, order: np.ndarray | None = None) -> dict:
    m, n = a.shape[-2:]
    found = {"R is triangular": equal(r, np.triu(r))}
    if order is not None:
        found["p is a permutation"] = equal(column(np.sort(order)), column(np.arange(n)))
        a = np.take_along_axis(a, np.clip(order, 0, n - 1)[:, None], -1)
    found |= {"Q R = A": (q @ r, a, max(m, n) * norm(a)), "Q^H Q = I": orthonormal(q)}
    if order is not None:
        # LAPACK chooses by norms that it updates, which keep only half of their digits.
        diagonal = abs(np.diagonal(r, 0, -2, -1))[:, None]
        falling = np.minimum(diagonal, 1.05 * np.minimum.accumulate(diagonal, -1))
        found["the diagonal of R falls"] = diagonal, falling, m * norm(a)
    return found
got, want, _ = qr(a.astype(float).reshape((1, 0, 2)), np.asarray(result[0]).astype(float).reshape((1, 0, 0)), np.asarray(result[1]).astype(float).reshape((1, 0, 2)), np.asarray(result[2]).astype(int).reshape((1, 2)))['p is a permutation']
residual = abs(got - want)[0, :, 0].sum()  # Of one column of one matrix.
assert residual <= 0.0, ('WRONG RESULT', 'p is a permutation', residual)
