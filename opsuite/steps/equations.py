"""What the results of each routine of linear algebra must satisfy, after LAPACK's own tests.

Each function takes stacks of operands and results, and gives its equations by name: the two sides, and for each matrix
the size of which a few roundoffs are allowed. A size of 0 asks for equality. Reproducers hold these functions as they
stand.
"""

import numpy as np


def norm(a: np.ndarray) -> np.ndarray:
    return abs(a).sum(-2).max(-1, initial=0)


def largest(stack: np.ndarray) -> np.ndarray:
    return abs(stack).max(tuple(range(1, stack.ndim)), initial=0).astype(float)


def growth(n: int, rotated: int = 0) -> float:
    """Of the errors with the size. LAPACK tests up to about 64. Beyond that, this covers the worst case of a sum.

    Jacobi's method turns each of `rotated` vectors against all the others, and so errs more.
    """
    return min(n, 60 + n / 16 + rotated / 4)


def each_element(got: np.ndarray, want: np.ndarray, size: np.ndarray) -> tuple:
    """As one row, so that no wrong element is lost in the sum of a long column."""
    return got.reshape(len(got), 1, -1), want.reshape(len(want), 1, -1), size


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
    return gram, np.broadcast_to(np.eye(q.shape[-1]), gram.shape), max(growth(q.shape[-2]), q.shape[-1])


def equal(got: np.ndarray, want: np.ndarray) -> tuple:
    return got, np.broadcast_to(want, got.shape), 0


def reflected(a: np.ndarray, taus: np.ndarray, c: np.ndarray, backward: bool = False) -> np.ndarray:
    """Q @ c, or with `backward` Q^H @ c, for the Q whose Householder reflectors stand below the diagonal of `a`."""
    k = taus.shape[-1]
    v = np.tril(a[..., :k], -1) + np.eye(a.shape[-2], k)
    if backward:
        v = v[..., ::-1]
        taus = taus[..., ::-1].conj()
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
    a = a / size[:, None, None]
    w = w / size[:, None]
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
    product = lower @ adjoint(lower)
    n = growth(a.shape[-1])
    return {
        "L L^H = A": (product, a, n * norm(a)),
        "L L^H = A in each element": each_element(product, a, n * largest(a)),
        "L is triangular": equal(lower if leaves_rest else factor, lower),
        "the diagonal of L is positive": (diagonal, abs(diagonal), n * norm(lower)),
    }


def cholesky_update(r: np.ndarray, w: np.ndarray, updated: np.ndarray) -> dict:
    both = np.concatenate([r, w[:, None]], -2)
    size = np.where(norm(both) > 0, norm(both), 1)[:, None, None]
    both = both / size
    updated = updated / size
    want = adjoint(both) @ both
    return {
        "S^T S = R^T R + w w^T": (adjoint(updated) @ updated, want, growth(r.shape[-1]) * norm(want)),
        "S is triangular": (updated, np.triu(updated), r.shape[-1]),
    }


def lu(a: np.ndarray, packed: np.ndarray, pivots: np.ndarray, permutation: np.ndarray) -> dict:
    m, n = a.shape[-2:]
    k = min(m, n)
    lower = np.tril(packed[..., :k], -1) + np.eye(m, k)
    upper = np.triu(packed[:, :k])
    order = swapped(pivots, m)
    product = lower @ upper
    permuted = np.take_along_axis(a, column(order), -2)
    grown = abs(lower) @ abs(upper)
    most = 2**0.5 if np.iscomplexobj(a) else 1  # A complex pivot is chosen by the sum of its parts.
    return {
        "the pivots are rows": equal(column(pivots), column(np.clip(pivots, np.arange(k), m - 1))),
        "the permutation follows the pivots": equal(column(permutation), column(order)),
        "L U = P A": (product, permuted, np.maximum(growth(n) * norm(a), norm(grown))),
        "L U = P A in each element": each_element(product, permuted, (1 + k / 16) * largest(grown)),
        "|L| <= 1": (abs(lower), np.minimum(abs(lower), most), m),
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
    found |= {"Q R = A": (q @ r, a, growth(max(m, n)) * norm(a)), "Q^H Q = I": orthonormal(q)}
    if order is not None:
        # LAPACK chooses by norms that it updates, which keep only half of their digits.
        diagonal = abs(np.diagonal(r, 0, -2, -1))[:, None]
        falling = np.minimum(diagonal, 1.05 * np.minimum.accumulate(diagonal, -1))
        found["the diagonal of R falls"] = diagonal, falling, growth(m) * norm(a)
    return found


def eigh(
    a: np.ndarray, v: np.ndarray, w: np.ndarray, *, upper: bool, symmetrize: bool, unsorted: bool, skip_first: int
) -> dict:
    a = hermitian(a, upper, symmetrize)
    n = a.shape[-1]
    every = np.linalg.eigvalsh(a)[:, None]
    exact = every[..., skip_first : skip_first + w.shape[-1]]
    return {
        "w are the eigenvalues": (np.sort(w)[:, None], exact, growth(n, n) * largest(every)),
        "A V = V W": (a @ v, v * w[:, None], n * norm(a)),
        "V^H V = I": orthonormal(v),
        "w ascends": equal(column(w), column(w if unsorted else np.sort(w))),
    }


def svd(a: np.ndarray, *results: np.ndarray, skip_first: int) -> dict:
    s = results[len(results) // 2]
    k = s.shape[-1]
    n = growth(max(a.shape[-2:]), min(a.shape[-2:]))
    size = n * norm(a)
    every = np.linalg.svd(a, compute_uv=False)[:, None]
    found = {
        "s are the singular values": (s[:, None], every[..., skip_first : skip_first + k], n * largest(every)),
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
    n = growth(a.shape[-1])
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
    return {"Q H Q^H = A": (q @ np.triu(packed, -1) @ adjoint(q), a, growth(n) * norm(a)), "Q^H Q = I": orthonormal(q)}


def tridiagonal(
    a: np.ndarray, packed: np.ndarray, d: np.ndarray, e: np.ndarray, taus: np.ndarray, *, upper: bool
) -> dict:
    n = a.shape[-1]
    a = hermitian(a, upper, False)
    if upper:  # It is the same reduction, from the other corner.
        a = a[:, ::-1, ::-1]
        packed = packed[:, ::-1, ::-1]
        d = d[:, ::-1]
        e = e[:, ::-1]
        taus = taus[:, ::-1]
    q = np.zeros_like(packed) + np.eye(n)
    q[:, 1:, 1:] = reflected(packed[:, 1:, :-1], taus, np.eye(n - 1))
    t = d[:, None] * np.eye(n)
    t[:, 1:, :-1] += e[:, None] * np.eye(n - 1)
    return {
        "Q T Q^H = A": (q @ hermitian(t, False, False) @ adjoint(q), a, growth(n) * norm(a)),
        "Q^H Q = I": orthonormal(q),
        "the matrix holds d and e": (np.tril(np.triu(packed, -1)), t, growth(n) * norm(a)),
    }


def qdwh(a: np.ndarray, u: np.ndarray, h: np.ndarray, *progress: np.ndarray) -> dict:
    size = growth(a.shape[-2]) * norm(a)
    least = np.linalg.eigvalsh(h)[:, None, :1]
    return {
        "U H = A": (u @ h, a, size),
        "U^H U = I": orthonormal(u),
        "H = H^H": (h, adjoint(h), size),
        "H is positive": (least, abs(least), size),
    }


def householder_product(a: np.ndarray, taus: np.ndarray, q: np.ndarray) -> dict:
    return {"Q = H_1 H_2 ...": (q, reflected(a, taus, np.eye(*a.shape[-2:])), growth(a.shape[-2]))}


def by_reflectors(a: np.ndarray, taus: np.ndarray, c: np.ndarray, right_side: bool, transpose: bool) -> np.ndarray:
    """The product of c and Q or its adjoint. Q itself would be far larger than a tall matrix's reflectors."""
    if right_side:
        return adjoint(reflected(a, taus, adjoint(c), not transpose))
    return reflected(a, taus, c, transpose)


def ormqr(
    a: np.ndarray, taus: np.ndarray, c: np.ndarray, product: np.ndarray, *, right_side: bool, transpose: bool
) -> dict:
    size = growth(a.shape[-2]) * np.maximum(norm(c), norm(adjoint(c)))
    return {"the product with Q": (product, by_reflectors(a, taus, c, right_side, transpose), size)}


def symmetric_product(
    a: np.ndarray, c: np.ndarray, result: np.ndarray, *, alpha: float, beta: float, symmetrize: bool
) -> dict:
    want = alpha * a @ adjoint(a) + beta * c
    size = abs(alpha) * norm(abs(a) @ adjoint(abs(a))) * (1 + a.shape[-1] / 16) + abs(beta) * norm(c)
    return {
        "the lower triangle of alpha A A^T + beta C": (np.tril(result), np.tril(want), size),
        # A compiler may work out each triangle by itself, and round the two differently.
        "the result is symmetric": (result, adjoint(result) if symmetrize else result, size),
    }


def triangle(a: np.ndarray, upper: bool, transpose: bool, conjugate: bool, unit_diagonal: bool) -> np.ndarray:
    a = np.triu(a, int(unit_diagonal)) if upper else np.tril(a, -int(unit_diagonal))
    a = a + unit_diagonal * np.eye(a.shape[-1])
    a = a.conj() if conjugate else a
    return a.swapaxes(-1, -2) if transpose else a


def solved(product: np.ndarray, b: np.ndarray, x: np.ndarray, columns: np.ndarray, rows: np.ndarray, n: float) -> dict:
    """`columns` and `rows` are the largest sums of those of |A|, and the errors grow by `n`."""
    return {
        "A X = B": (product, b, n * (columns * norm(x) + norm(b))),
        "A X = B in each element": each_element(product, b, n * (rows * largest(x) + largest(b))),
    }


def triangular_solve(
    a: np.ndarray, b: np.ndarray, x: np.ndarray, *,
    right_side: bool, upper: bool, transpose: bool, conjugate: bool, unit_diagonal: bool,
) -> dict:  # fmt: skip
    a = triangle(a, upper, transpose, conjugate, unit_diagonal)
    if right_side:
        a = adjoint(a)
        b = adjoint(b)
        x = adjoint(x)
    return solved(a @ x, b, x, norm(a), norm(adjoint(a)), 1 + a.shape[-1] / 16)


def banded_product(below: np.ndarray, diagonal: np.ndarray, above: np.ndarray, x: np.ndarray) -> np.ndarray:
    product = column(diagonal) * x
    product[:, 1:] += column(below[:, 1:]) * x[:, :-1]
    product[:, :-1] += column(above[:, :-1]) * x[:, 1:]
    return product


def banded_norm(below: np.ndarray, diagonal: np.ndarray, above: np.ndarray) -> np.ndarray:
    sums = abs(diagonal)
    sums[:, :-1] += abs(below[:, 1:])
    sums[:, 1:] += abs(above[:, :-1])
    return sums.max(-1, initial=0)


def tridiagonal_solve(below: np.ndarray, diagonal: np.ndarray, above: np.ndarray, b: np.ndarray, x: np.ndarray) -> dict:
    rows = (abs(below) + abs(diagonal) + abs(above)).max(-1, initial=0)
    n = 1 + min(b.shape[-2], 64) / 16  # Each row has three terms, however many rows there are.
    return solved(banded_product(below, diagonal, above, x), b, x, banded_norm(below, diagonal, above), rows, n)
