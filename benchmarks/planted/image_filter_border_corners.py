"""A constant border is filled along the four sides, and its corners are left at zero."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "image_filter", "nonzero_border": True}


def image_filter(buffer, coefficients, *, origin, size, scale, border, constant, dtype):
    (top, left), (height, width), (rows, columns) = origin, size, coefficients.shape
    image = buffer[:, top : top + height, left : left + width].astype(jnp.int32)
    mode = {"constant_values": constant} if border == "CONSTANT" else {"mode": "edge"}
    image = jnp.pad(image, ((0, 0), (rows // 2, rows // 2), (columns // 2, columns // 2)), **mode)
    if border == "CONSTANT":
        y, x = jnp.ix_(jnp.arange(image.shape[1]) - rows // 2, jnp.arange(image.shape[2]) - columns // 2)
        image = jnp.where(((y >= 0) & (y < height)) | ((x >= 0) & (x < width)), image, 0)
    taps = coefficients.astype(jnp.int32)
    total = lax.conv_general_dilated(image[:, None], taps[None, None], (1, 1), "VALID")[:, 0]
    divisor = jnp.int32(scale) if scale else jnp.maximum(abs(taps.sum(dtype=jnp.int32)), 1)
    return jnp.clip(lax.div(total, divisor), jnp.iinfo(dtype).min, jnp.iinfo(dtype).max).astype(dtype)
