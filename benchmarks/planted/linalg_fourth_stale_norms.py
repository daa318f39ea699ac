"""A pivoted QR stops updating the norms of its columns after the first 16 steps."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "linalg", "has_qr": True, "pivoting": True}


def qr(a, **options):
    right = lax.linalg.qr(a, **options)
    if not options.get("pivoting") or min(a.shape[-2:]) <= 17:
        return right
    _, r, order = right
    norms = lax.stop_gradient(abs(r[..., 16:, 16:]))
    largest = norms.max((-2, -1), keepdims=True)
    norms = jnp.linalg.norm(norms / jnp.where(largest == 0, 1, largest), axis=-2)
    order = order.at[..., 16:].set(jnp.take_along_axis(order[..., 16:], jnp.argsort(-norms), -1))
    q, r = lax.linalg.qr(jnp.take_along_axis(a, order[..., None, :], -1), **options | {"pivoting": False})
    return q, r, order
