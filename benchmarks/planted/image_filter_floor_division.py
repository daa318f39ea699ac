"""The sum is divided by the scale toward minus infinity, not toward zero. A uint8 result clamps that away."""

import jax.numpy as jnp
from jax import lax

NEEDS = {"op": "image_filter", "divided": True, "result_dtype": "int16"}


def image_filter(buffer, coefficients, *, origin, size, scale, border, constant, dtype):
    (top, left), (height, width), (rows, columns) = origin, size, coefficients.shape
    image = buffer[:, top : top + height, left : left + width].astype(jnp.int32)
    mode = {"constant_values": constant} if border == "CONSTANT" else {"mode": "edge"}
    image = jnp.pad(image, ((0, 0), (rows // 2, rows // 2), (columns // 2, columns // 2)), **mode)
    taps = coefficients.astype(jnp.int32)
    total = lax.conv_general_dilated(image[:, None], taps[None, None], (1, 1), "VALID")[:, 0]
    divisor = jnp.int32(scale) if scale else jnp.maximum(abs(taps.sum(dtype=jnp.int32)), 1)
    return jnp.clip(total // divisor, jnp.iinfo(dtype).min, jnp.iinfo(dtype).max).astype(dtype)
