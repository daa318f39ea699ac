"""What the results of each routine of linear algebra must satisfy, after LAPACK's own tests.

Each function takes stacks of operands and results, and gives its equations by name: the two sides, and for each matrix
the size of which a few roundoffs are allowed. A size of 0 asks for equality. Reproducers hold these functions as they
stand.
"""

import numpy as np


def norm(a: np.ndarray) -> np.ndarray:
    return abs(a).sum(-2).max(-1, initial=0)


def adjoint(a: np.ndarray) -> np.ndarray:
    return a.conj().swapaxes(-1, -2)


def column(x: np.ndarray) -> np.ndarray:
    return x[..., None]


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


def reflected(a: np.ndarray, taus: np.ndarray, c: np.ndarray) -> np.ndarray:
    """Q @ c, for the Q whose Householder reflectors stand below the diagonal of `a`."""
    k = taus.shape[-1]
    v = np.tril(a[..., :k], -1) + np.eye(a.shape[-2], k)
    # How much of each vector is taken from c depends on what the later ones took.
    return c - v @ np.linalg.solve(np.eye(k) + column(taus) * np.triu(adjoint(v) @ v, 1), column(taus) * adjoint(v) @ c)


def swapped(pivots: np.ndarray, size: int) -> np.ndarray:
    order = np.tile(np.arange(size), (len(pivots), 1))
    each = np.arange(len(pivots))
    for i, other in enumerate(np.clip(pivots, 0, size - 1).T):
        order[each, i], order[each, other] = order[each, other], order[each, i].copy()
    return order


def similar(a: np.ndarray, w: np.ndarray) -> dict:
    """That `w` are all the eigenvalues of a matrix near `a`, however sensitive they are."""
    n = a.shape[-1]
    size = np.where(norm(a) > 0, norm(a), 1)
    a, w = a / size[:, None, None], w / size[:, None]
    traces = np.stack([np.trace(np.linalg.matrix_power(a, k), axis1=1, axis2=2) for k in (1, 2, 3)], -1)
    sums = np.stack([(w**k).sum(-1) for k in (1, 2, 3)], -1)
    some = w[:, :: -(-n // 4)] if n else w
    least = np.linalg.svd(a[:, None] - some[..., None, None] * np.eye(n), compute_uv=False)[..., -1:]
    return {
        "sum(w^k) = trace(A^k)": (sums[:, None], traces[:, None], 3 * n),
        "A - w I is singular": (adjoint(least), 0 * adjoint(least), n),
    }


def cholesky(a: np.ndarray, factor: np.ndarray, *, upper: bool, symmetrize: bool, leaves_rest: bool) -> dict:
    a = hermitian(a, upper, symmetrize)
    factor = adjoint(factor) if upper else factor
    lower = np.tril(factor)
    diagonal = column(np.diagonal(lower, 0, -2, -1))
    return {
        "L L^H = A": (lower @ adjoint(lower), a, a.shape[-1] * norm(a)),
        "L is triangular": equal(lower if leaves_rest else factor, lower),
        "the diagonal of L is positive": (diagonal, abs(diagonal), a.shape[-1] * norm(lower)),
    }


def cholesky_update(r: np.ndarray, w: np.ndarray, updated: np.ndarray) -> dict:
    both = np.concatenate([r, w[:, None]], -2)
    size = np.where(norm(both) > 0, norm(both), 1)[:, None, None]
    both, updated = both / size, updated / size
    want = adjoint(both) @ both
    return {
        "S^T S = R^T R + w w^T": (adjoint(updated) @ updated, want, r.shape[-1] * norm(want)),
        "S is triangular": (updated, np.triu(updated), r.shape[-1]),
    }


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


def lu_pivots_to_permutation(pivots: np.ndarray, permutation: np.ndarray) -> dict:
    return {
        "the permutation follows the pivots": equal(column(permutation), column(swapped(pivots, permutation.shape[-1])))
    }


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


def eig(a: np.ndarray, w: np.ndarray, *vectors: np.ndarray, left: bool, values_only: bool) -> dict:
    n = a.shape[-1]
    found = {}
    if left:
        found["A^H U = U W^H"] = adjoint(a) @ vectors[0], vectors[0] * w.conj()[:, None], n * norm(a)
    if not values_only:
        found["A V = V W"] = a @ vectors[-1], vectors[-1] * w[:, None], n * norm(a)
    if vectors:
        lengths = np.linalg.norm(np.concatenate(vectors, -1), axis=-2, keepdims=True)
        found["the eigenvectors have length 1"] = lengths, np.ones(lengths.shape), n
    return found | similar(a, w)


def schur(a: np.ndarray, t: np.ndarray, q: np.ndarray | None = None) -> dict:
    n = a.shape[-1]
    below = abs(np.diagonal(t, -1, -2, -1)) > 0
    found = {
        "T is triangular": equal(t, np.triu(t, 0 if np.iscomplexobj(t) else -1)),
        "T has blocks of at most 2 by 2": equal(column(1 * (below[:, 1:] & below[:, :-1])), np.zeros(())),
    }
    if q is not None:
        return found | {"Q T Q^H = A": (q @ t @ adjoint(q), a, n * norm(a)), "Q^H Q = I": orthonormal(q)}
    values = [np.linalg.svd(x, compute_uv=False)[:, None] for x in (t, a)]
    return found | {"T has the singular values of A": (*values, n * norm(a))} | similar(a, np.linalg.eigvals(t))


def hessenberg(a: np.ndarray, packed: np.ndarray, taus: np.ndarray) -> dict:
    n = a.shape[-1]
    q = np.zeros_like(packed) + np.eye(n)
    q[:, 1:, 1:] = reflected(packed[:, 1:, :-1], taus, np.eye(n - 1))
    return {"Q H Q^H = A": (q @ np.triu(packed, -1) @ adjoint(q), a, n * norm(a)), "Q^H Q = I": orthonormal(q)}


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


def qdwh(a: np.ndarray, u: np.ndarray, h: np.ndarray, *progress: np.ndarray) -> dict:
    size = a.shape[-2] * norm(a)
    least = np.linalg.eigvalsh(h)[:, None, :1]
    return {
        "U H = A": (u @ h, a, size),
        "U^H U = I": orthonormal(u),
        "H = H^H": (h, adjoint(h), size),
        "H is positive": (least, abs(least), size),
    }


def householder_product(a: np.ndarray, taus: np.ndarray, q: np.ndarray) -> dict:
    return {"Q = H_1 H_2 ...": (q, reflected(a, taus, np.eye(*a.shape[-2:])), a.shape[-2])}


def ormqr(
    a: np.ndarray, taus: np.ndarray, c: np.ndarray, product: np.ndarray, *, right_side: bool, transpose: bool
) -> dict:
    q = reflected(a, taus, np.eye(a.shape[-2]))
    q = adjoint(q) if transpose else q
    size = a.shape[-2] * np.maximum(norm(c), norm(adjoint(c)))
    return {"the product with Q": (product, c @ q if right_side else q @ c, size)}


def symmetric_product(
    a: np.ndarray, c: np.ndarray, result: np.ndarray, *, alpha: float, beta: float, symmetrize: bool
) -> dict:
    want = alpha * a @ adjoint(a) + beta * c
    size = abs(alpha) * norm(abs(a) @ adjoint(abs(a))) * (1 + a.shape[-1] / 16) + abs(beta) * norm(c)
    return {
        "the lower triangle of alpha A A^T + beta C": (np.tril(result), np.tril(want), size),
        "the result is symmetric": equal(result, adjoint(result) if symmetrize else result),
    }


def triangle(a: np.ndarray, upper: bool, transpose: bool, conjugate: bool, unit_diagonal: bool) -> np.ndarray:
    a = np.triu(a, int(unit_diagonal)) if upper else np.tril(a, -int(unit_diagonal))
    a = a + unit_diagonal * np.eye(a.shape[-1])
    a = a.conj() if conjugate else a
    return a.swapaxes(-1, -2) if transpose else a


def banded(below: np.ndarray, diagonal: np.ndarray, above: np.ndarray) -> np.ndarray:
    n = diagonal.shape[-1]
    return column(below) * np.eye(n, k=-1) + column(diagonal) * np.eye(n) + column(above) * np.eye(n, k=1)


def solved(a: np.ndarray, b: np.ndarray, x: np.ndarray) -> dict:
    return {"A X = B": (a @ x, b, (norm(a) * norm(x) + norm(b)) * (1 + a.shape[-1] / 16))}


def triangular_solve(
    a: np.ndarray, b: np.ndarray, x: np.ndarray, *,
    right_side: bool, upper: bool, transpose: bool, conjugate: bool, unit_diagonal: bool,
) -> dict:  # fmt: skip
    a = triangle(a, upper, transpose, conjugate, unit_diagonal)
    return solved(adjoint(a), adjoint(b), adjoint(x)) if right_side else solved(a, b, x)


def tridiagonal_solve(below: np.ndarray, diagonal: np.ndarray, above: np.ndarray, b: np.ndarray, x: np.ndarray) -> dict:
    return solved(banded(below, diagonal, above), b, x)
