"""Depthwise convolution in NumPy, from the Arm Compute Library's definition: one kernel tap at a time."""

import math

import numpy as np


def depthwise(
    x: np.ndarray,
    w: np.ndarray,
    bias: np.ndarray | None,
    *,
    stride: tuple[int, int],
    pads: tuple[int, int, int, int],
    dilation: tuple[int, int],
    multiplier: int,
    rounding: str,
    data_layout: str,
) -> np.ndarray:
    """Pairs are (x, y), and `pads` is (left, right, top, bottom). Whatever lies outside the input is 0."""
    if data_layout == "NHWC":
        x, w = x.transpose(0, 3, 1, 2), w.transpose(2, 0, 1)
    (batch, _, height, width), (outputs, kernel_height, kernel_width) = x.shape, w.shape
    left, right, top, bottom = pads
    rounded = math.ceil if rounding == "CEIL" else math.floor
    columns = rounded((width + left + right - dilation[0] * (kernel_width - 1) - 1) / stride[0]) + 1
    rows = rounded((height + top + bottom - dilation[1] * (kernel_height - 1) - 1) / stride[1]) + 1
    source = x[:, np.arange(outputs) // multiplier]
    result = np.zeros((batch, outputs, rows, columns), np.result_type(x, w))
    for i, j in np.ndindex(kernel_height, kernel_width):
        ys = np.arange(rows)[:, None] * stride[1] - top + i * dilation[1]
        xs = np.arange(columns) * stride[0] - left + j * dilation[0]
        inside = (ys >= 0) & (ys < height) & (xs >= 0) & (xs < width)
        result += source[:, :, ys % height, xs % width] * inside * w[:, i, j, None, None]
    if bias is not None:
        result = result + bias[:, None, None]
    return result.transpose(0, 2, 3, 1) if data_layout == "NHWC" else result
