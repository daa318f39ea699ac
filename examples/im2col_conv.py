"""The whole of `lax.conv_general_dilated` as a gather of patches and one batched matrix product.

    opsuite fuzz --target examples/im2col_conv.py

It is plain JAX, so it runs on any backend and has gradients.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax

DOMAIN = {
    "dtypes": ["float32", "bfloat16", "float16", "float64", "complex64", "int8", "int32"],
    "contexts": ["constants", "neighbours", "transforms", "precision"],
}


def conv_general_dilated(
    lhs,
    rhs,
    window_strides,
    padding,
    lhs_dilation=None,
    rhs_dilation=None,
    dimension_numbers=None,
    feature_group_count=1,
    batch_group_count=1,
    precision=None,
    preferred_element_type=None,
):
    numbers = lax.conv_dimension_numbers(lhs.shape, rhs.shape, dimension_numbers)
    dtype = jnp.dtype(preferred_element_type or lhs.dtype)
    wide = jnp.promote_types(dtype, jnp.float32 if jnp.issubdtype(dtype, jnp.inexact) else jnp.int32)
    x, w = jnp.transpose(lhs, numbers.lhs_spec).astype(wide), jnp.transpose(rhs, numbers.rhs_spec).astype(wide)

    kernel, ones = w.shape[2:], (1,) * (w.ndim - 2)
    lhs_dilation, rhs_dilation = lhs_dilation or ones, rhs_dilation or ones
    if isinstance(padding, str):
        extents = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, rhs_dilation)]
        padding = lax.padtype_to_pads(x.shape[2:], extents, window_strides, padding)

    # Each spatial axis becomes two: the position in the output, and the tap of the kernel.
    for axis in reversed(range(len(kernel))):
        x = _windows(
            x, 2 + axis, kernel[axis], window_strides[axis], padding[axis], lhs_dilation[axis], rhs_dilation[axis]
        )
    outputs = x.shape[2::2]
    x = jnp.transpose(x, (0, 1, *range(3, x.ndim, 2), *range(2, x.ndim, 2)))

    groups, batch = feature_group_count * batch_group_count, x.shape[0] // batch_group_count
    terms, positions = math.prod(w.shape[1:]), math.prod(outputs)
    columns = x.reshape(batch_group_count, batch, feature_group_count, terms, positions)
    columns = jnp.swapaxes(columns, 0, 1).reshape(batch, groups, terms, positions)
    filters = w.reshape(groups, w.shape[0] // groups, terms)
    out = jnp.einsum("ngkp,gok->ngop", columns, filters, precision="highest")
    return jnp.transpose(out.reshape(batch, w.shape[0], *outputs), np.argsort(numbers.out_spec)).astype(dtype)


def _windows(x, axis, kernel, stride, padding, input_dilation, kernel_dilation):
    """Gathers from `x` itself. Taps on padding, or between dilated inputs, read a zero that is put at its end."""
    size, (low, high) = x.shape[axis], padding
    padded = low + max(0, (size - 1) * input_dilation + 1) + high
    starts = np.arange(0, max(0, padded - (kernel - 1) * kernel_dilation), stride)
    index, between = np.divmod(starts[:, None] + np.arange(kernel) * kernel_dilation - low, input_dilation)
    index = np.where((between == 0) & (index >= 0) & (index < size), index, size)
    x = jnp.pad(x, [(0, int(other == axis)) for other in range(x.ndim)])
    return jnp.take(x, index.astype(np.int32), axis, mode="clip")
