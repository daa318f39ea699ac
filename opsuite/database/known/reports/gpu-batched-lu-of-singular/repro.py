# linalg f32 lu 3x4x4
# wrong: "L U = P A" fails by 2.33e+04 times its limit, zero: 0 at [0, 3, 2], not 1
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([0, 0, 0, 3, 0, 2, -3, 0, 0, 0, 0, 0, 0, 0, 1, -3, 2, 0, 1, 1, 0, -1, -3, -3, 0, 0, -3, -2, 0, 3, 3, 0, 0,
    -1, 1, -3, -2, 0, 3, 0, 3, -2, 0, 0, 0, -2, 0, 0], jnp.float32).reshape((3, 4, 4))

def f(a):
    t1, t2, t3 = lax.linalg.lu(a)
    return t1, t2, t3
run = jax.jit(f)

result = run(a)
def norm(a: np.ndarray) -> np.ndarray:
    return abs(a).sum(-2).max(-1, initial=0)
def column(x: np.ndarray) -> np.ndarray:
    return x[..., None]
def equal(got: np.ndarray, want: np.ndarray) -> tuple:
    return got, np.broadcast_to(want, got.shape), 0
def swapped(pivots: np.ndarray, size: int) -> np.ndarray:
    order = np.tile(np.arange(size), (len(pivots), 1))
    each = np.arange(len(pivots))
    for i, other in enumerate(np.clip(pivots, 0, size - 1).T):
        order[each, i], order[each, other] = order[each, other], order[each, i].copy()
    return order
def lu(a: np.ndarray, packed: np.ndarray, pivots: np.ndarray, permutation: np.ndarray) -> dict:
    m, n = a.shape[-2:]
    k = min(m, n)
    lower = np.tril(packed[..., :k], -1) + np.eye(m, k)
    upper = np.triu(packed[:, :k])
    order = swapped(pivots, m)
    grown = norm(abs(lower) @ abs(upper))
    largest = 2**0.5 if np.iscomplexobj(a) else 1  # A complex pivot is chosen by the sum of its parts.
    return {
        "the pivots are rows": equal(column(pivots), column(np.clip(pivots, np.arange(k), m - 1))),
        "the permutation follows the pivots": equal(column(permutation), column(order)),
        "L U = P A": (lower @ upper, np.take_along_axis(a, column(order), -2), np.maximum(n * norm(a), grown)),
        "|L| <= 1": (abs(lower), np.minimum(abs(lower), largest), m),
    }
got, want, _ = lu(a.astype(float).reshape((3, 4, 4)), np.asarray(result[0]).astype(float).reshape((3, 4, 4)), np.asarray(result[1]).astype(int).reshape((3, 4)), np.asarray(result[2]).astype(int).reshape((3, 4)))['L U = P A']
residual = abs(got - want)[0, :, 2].sum()  # Of one column of one matrix.
assert residual <= 4.291534423828125e-05, ('WRONG RESULT', 'L U = P A', residual)
