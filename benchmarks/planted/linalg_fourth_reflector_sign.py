"""A real QR of up to 4 columns always reflects onto the positive axis, which cancels for a column near that axis."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_qr": True, "pivoting": False, "uses_complex": False}


def _reflected(a):
    q = jnp.eye(len(a), dtype=a.dtype)
    for k in range(min(a.shape)):
        column = a[:, k].at[:k].set(0)
        largest = abs(column).max()
        column = column / jnp.where(largest == 0, 1, largest)
        v = column.at[k].add(-jnp.linalg.norm(column))
        square = v @ v
        tau = 2 / jnp.where(square == 0, 1, square)
        a, q = a - jnp.outer(tau * v, v @ a), q - jnp.outer(q @ v, tau * v)
    return q, jnp.triu(a)


def qr(a, **options):
    right = lax.linalg.qr(a, **options)
    if options.get("pivoting") or jnp.iscomplexobj(a) or a.shape[-1] > 4 or a.shape[-2] > 256 or a.size == 0:
        return right
    q, r = jnp.vectorize(_reflected, signature="(m,n)->(m,m),(m,n)")(lax.stop_gradient(a))
    kept = right[0].shape[-1]
    q, r = q[..., :kept], r[..., :kept, :]
    # The derivatives are those of the right factors, with the signs of these.
    signs = jnp.where((q * right[0]).sum(-2) < 0, -1, 1).astype(a.dtype)
    dq, dr = (factor - lax.stop_gradient(factor) for factor in right)
    return q + dq * signs[..., None, :], r + dr * signs[..., None]
