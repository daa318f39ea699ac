"""A separate D is written with the leading dimension of C."""

import jax.numpy as jnp

DOMAIN = {"where": {"ext2": False}}
NEEDS = {"op": "gemm", "ldd_differs": True, "n": {"min": 2}}


def gemm(a, b, c, d, *, trans_a, trans_b, m, n, k, alpha, beta, batch_count, compute_type, **storage):
    def places(name, rows, columns, trans="N"):
        ld = storage["ldc" if name == "d" else f"ld{name}"]
        row, column = (1, ld) if trans == "N" else (ld, 1)
        batch, rows, columns = jnp.ix_(jnp.arange(batch_count), jnp.arange(rows), jnp.arange(columns))
        return batch * storage[f"stride_{name}"] + rows * row + columns * column

    if 0 in (m, n, batch_count):
        return d
    total = jnp.zeros((batch_count, m, n), compute_type)
    if alpha and k:
        left, right = a[places("a", m, k, trans_a)], b[places("b", k, n, trans_b)]
        left = left.conj() if trans_a == "C" else left
        right = right.conj() if trans_b == "C" else right
        total = alpha * jnp.matmul(left, right, precision="highest", preferred_element_type=compute_type)
    if beta:
        total += beta * c[places("c", m, n)].astype(compute_type)
    return d.at[places("d", m, n)].set(total.astype(d.dtype))
