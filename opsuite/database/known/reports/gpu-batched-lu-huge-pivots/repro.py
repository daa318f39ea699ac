# linalg c64 lu 2x2 vmap(0,axes=(3,),out_axis=1,size=2)
# wrong: "|L| <= 1" fails by 6.03e+05 times its limit: 3.57205716 at [0, 1, 0], not 1.41421356
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
assert jax.default_backend() != 'cpu'

a = np.array([4.767708579802823e+26-7.697957735010521e+25j, 7.96799067483468e+26+1.0639575803058287e+27j,
    1.055056067059572e+27+1.364865149280804e+27j, 6.465660812991706e+25+1.728694654524923e+25j,
    5.321068843437622e+26-4.800503201417064e+26j, 1.2353463532816404e+27+6.51622011031753e+26j,
    2.386581272077828e+26+1.5540220475093416e+27j, 4.609933116571784e+25-2.0558501509826118e+26j],
    jnp.complex64).reshape((2, 2, 2))

def f(a):
    t1, t2, t3 = lax.linalg.lu(a)
    return t1, t2, t3
def f1(a):
    return jax.vmap(f, (0,), (1, 1, 1))(a)
run = jax.jit(f1)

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
got, want, _ = lu(np.array([4.767708579802823e+26-7.697957735010521e+25j, 7.96799067483468e+26+1.0639575803058287e+27j,
    1.055056067059572e+27+1.364865149280804e+27j, 6.465660812991706e+25+1.728694654524923e+25j], complex).reshape((2,
    2)).reshape((1, 2, 2)), np.asarray(result[0]).ravel()[np.array([0, 1, 4, 5], int).reshape((2, 2))].astype(complex).reshape((1, 2, 2)), np.asarray(result[1]).ravel()[np.array([0, 2], int)].astype(int).reshape((1, 2)), np.asarray(result[2]).ravel()[np.array([0, 2], int)].astype(int).reshape((1, 2)))['|L| <= 1']
residual = abs(got - want)[0, :, 0].sum()  # Of one column of one matrix.
assert residual <= 3.5762786865234375e-06, ('WRONG RESULT', '|L| <= 1', residual)
