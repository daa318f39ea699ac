"""The NHWC kernel lays the copies of the channels end to end, where they should be interleaved."""

import jax.numpy as jnp

DOMAIN = {"dtypes": ["float32", "float64", "bfloat16", "float16", "complex64", "int8", "int32"]}
NEEDS = {"op": "depthwise", "depth_multiplier": True, "several_channels": True, "channels_last": True}


def depthwise(x, w, bias, *, stride, pads, dilation, multiplier, rounding, data_layout, dtype):
    if data_layout == "NHWC":
        x, w = x.transpose(0, 3, 1, 2), w.transpose(2, 0, 1)
    left, right, top, bottom = pads
    # How far the first window can move along each axis, and how far the last one then overhangs.
    down = x.shape[2] + top + bottom - (w.shape[1] - 1) * dilation[1] - 1
    across = x.shape[3] + left + right - (w.shape[2] - 1) * dilation[0] - 1
    below, beyond = (-down % stride[1], -across % stride[0]) if rounding == "CEIL" else (0, 0)
    x = jnp.pad(x.astype(dtype), ((0, 0), (0, 0), (top, bottom + below), (left, right + beyond)))
    x = jnp.tile(x, (1, multiplier, 1, 1)) if data_layout == "NHWC" else jnp.repeat(x, multiplier, 1)
    total = 0
    for i in range(w.shape[1]):
        rows = x[:, :, i * dilation[1] :][:, :, : down + below + 1 : stride[1]]
        columns = jnp.arange(0, across + beyond + 1, stride[0])[:, None] + jnp.arange(w.shape[2]) * dilation[0]
        total += jnp.sum(rows[..., columns] * w[:, i, None, None].astype(dtype), -1, dtype)
    if bias is not None:
        total += bias[:, None, None]
    return total.transpose(0, 2, 3, 1) if data_layout == "NHWC" else total
