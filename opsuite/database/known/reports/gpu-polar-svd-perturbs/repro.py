# linalg f32 svd 2x2 algorithm=polar
# wrong: "s are the singular values" fails by 3.33 times its limit, lost precision: 2.2359488 at [0, 0, 0], not 2.23606798
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([0, -2, 0, -1], jnp.float32).reshape((2, 2))

def f(a):
    t1, t2, t3 = lax.linalg.svd(a, full_matrices=False, algorithm=lax.linalg.SvdAlgorithm.POLAR)
    return t1, t2, t3
run = jax.jit(f)

result = run(a)
def norm(a: np.ndarray) -> np.ndarray:
    return abs(a).sum(-2).max(-1, initial=0)
def adjoint(a: np.ndarray) -> np.ndarray:
    return a.conj().swapaxes(-1, -2)
def column(x: np.ndarray) -> np.ndarray:
    return x[..., None]
def orthonormal(q: np.ndarray) -> tuple:
    gram = adjoint(q) @ q
    return gram, np.broadcast_to(np.eye(q.shape[-1]), gram.shape), q.shape[-2]
def equal(got: np.ndarray, want: np.ndarray) -> tuple:
    return got, np.broadcast_to(want, got.shape), 0
def svd(a: np.ndarray, *results: np.ndarray, skip_first: int) -> dict:
    s = results[len(results) // 2]
    k = s.shape[-1]
    size = max(a.shape[-2:]) * norm(a)
    exact = np.linalg.svd(a, compute_uv=False)[:, skip_first : skip_first + k]
    found = {
        "s are the singular values": (s[:, None], exact[:, None], size),
        "s descends to 0": equal(column(s), column(-np.sort(-abs(s)))),
    }
    if len(results) == 1:
        return found
    u, _, vh = results
    scaled = u[..., :k] * s[:, None]
    if k == min(a.shape[-2:]):
        found["U S V^H = A"] = scaled @ vh[:, :k], a, size
    else:
        found["U S = A V"] = scaled, a @ adjoint(vh), size
    return found | {"U^H U = I": orthonormal(u), "V^H V = I": orthonormal(adjoint(vh))}
got, want, _ = svd(a.astype(float).reshape((1, 2, 2)), np.asarray(result[0]).astype(float).reshape((1, 2, 2)), np.asarray(result[1]).astype(float).reshape((1, 2)), np.asarray(result[2]).astype(float).reshape((1, 2, 2)), skip_first=0)['s are the singular values']
residual = abs(got - want)[0, :, 0].sum()  # Of one column of one matrix.
assert residual <= 3.5762786865234375e-05, ('WRONG RESULT', 's are the singular values', residual)
