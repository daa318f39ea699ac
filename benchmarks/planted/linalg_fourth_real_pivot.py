"""The LU of a complex matrix of up to 6 rows chooses its pivots by their real parts alone."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_lu": True, "uses_complex": True, "blocked": False}


def _unrolled(a):
    pivots = []
    for k in range(min(a.shape)):
        row = k + jnp.argmax(abs(a[k:, k].real))
        pivots.append(row.astype("int32"))
        a = a.at[k].set(a[row]).at[row].set(a[k])
        column = a[k + 1 :, k] / jnp.where(a[k, k] == 0, 1, a[k, k])
        a = a.at[k + 1 :, k].set(column).at[k + 1 :, k + 1 :].add(-jnp.outer(column, a[k, k + 1 :]))
    return a, jnp.stack(pivots)


def lu(a):
    if not jnp.iscomplexobj(a) or a.shape[-2] > 6 or a.size == 0:
        return lax.linalg.lu(a)
    packed, pivots = jnp.vectorize(_unrolled, signature="(m,n)->(m,n),(k)")(a)
    return packed, pivots, lax.linalg.lu_pivots_to_permutation(pivots, a.shape[-2])
