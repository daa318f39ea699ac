"""Convolution: its features, its corners and its record."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, get_args

from opsuite.ops.base import LONG, Example, Operator
from opsuite.ops.conv.geometry import Conv, channels_last
from opsuite.program.features import Feature, extent, of_sizes
from opsuite.steps.window import Padding, Window


def on_some_axis(name: str, about: str, holds: Callable[[Window], object]) -> Feature:
    return Feature(name, f"Along some axis, {about}.", lambda geometry: any(map(holds, geometry.padded_windows)))


def _sees_only_padding(w: Window) -> bool:
    return w.output > 0 and (w.low >= w.extent or (w.output - 1) * w.stride >= w.low + w.dilated)


def _is_channels_last(c: Conv) -> bool:
    return c.layout == channels_last(len(c.windows))


def _is_depthwise(c: Conv) -> bool:
    return c.feature_groups > 1 and c.in_features == 1


WINDOW_FEATURES = (
    on_some_axis("strided", "the stride is above 1", lambda w: w.stride > 1),
    on_some_axis("stride_exceeds_kernel", "the stride is longer than the kernel", lambda w: w.stride > w.extent),
    on_some_axis("input_dilation", "the input is dilated", lambda w: w.input_dilation > 1),
    on_some_axis("kernel_dilation", "the kernel is dilated", lambda w: w.kernel_dilation > 1),
    on_some_axis("padded", "there is positive padding", lambda w: max(w.low, w.high) > 0),
    on_some_axis("low_padding", "the low end is padded", lambda w: w.low > 0),
    on_some_axis("high_padding", "the high end is padded", lambda w: w.high > 0),
    on_some_axis("asymmetric_padding", "the two ends are padded differently", lambda w: w.low != w.high),
    on_some_axis("negative_padding", "padding is negative", lambda w: min(w.low, w.high) < 0),
    on_some_axis(
        "padding_exceeds_kernel", "padding is longer than the kernel", lambda w: max(w.low, w.high) > w.extent
    ),
    on_some_axis("padding_exceeds_input", "padding is longer than the input", lambda w: max(w.low, w.high) > w.dilated),
    on_some_axis("output_sees_only_padding", "an output reads nothing but padding", _sees_only_padding),
    on_some_axis("kernel_exceeds_input", "the kernel is longer than the padded input", lambda w: w.extent > w.padded),
    on_some_axis(
        "unread_input", "the last input is never read", lambda w: w.output and (w.padded - w.extent) % w.stride > w.high
    ),
    on_some_axis("even_kernel", "the kernel's size is even", lambda w: w.kernel % 2 == 0),
    Feature("unequal_strides", "The strides differ between axes.", lambda c: len({w.stride for w in c.windows}) > 1),
    Feature("pointwise", "The kernel has one element.", lambda c: {w.kernel for w in c.windows} == {1}),
    Feature("kernel_size", "The kernel's longest side.", lambda c: max((w.kernel for w in c.windows), default=1), int),
    Feature("stride", "The longest stride.", lambda c: max((w.stride for w in c.windows), default=1), int),
    *extent("input_size", "The input's longest spatial axis.", lambda c: max((w.size for w in c.windows), default=1)),
    *extent(
        "output_size",
        "The result's longest spatial axis.",
        lambda c: max((w.output for w in c.padded_windows), default=1),
    ),
)
PADDING_FEATURES = (
    Feature("named_padding", "Padding is given by a name.", lambda c: c.padding),
    Feature(
        "padding", "The kind of padding.", lambda c: c.padding or "explicit", str, (*get_args(Padding), "explicit")
    ),
)
FEATURES = (
    *WINDOW_FEATURES,
    on_some_axis("window_reversal", "the window is reversed", lambda w: w.reversed),
    Feature("rank", "The highest rank.", lambda c: len(c.windows) + 2, int),
    Feature("spatial_axes", "The number of spatial axes.", lambda c: len(c.windows), int),
    Feature("no_spatial_axes", "There is no spatial axis.", lambda c: not c.windows),
    Feature("four_spatial_axes", "There are four spatial axes.", lambda c: len(c.windows) == 4),
    *PADDING_FEATURES,
    Feature("feature_groups", "There are several feature groups.", lambda c: c.feature_groups > 1),
    Feature("depthwise", "Each of several groups has one input feature.", _is_depthwise),
    Feature(
        "depthwise_multiplier",
        "It is depthwise, with several outputs to a group.",
        lambda c: _is_depthwise(c) and c.out_features > 1,
    ),
    Feature("batch_groups", "There are several batch groups.", lambda c: c.batch_groups > 1),
    Feature("channels_last", "The layout is NHWC.", _is_channels_last),
    Feature("unusual_layout", "The layout is neither NCHW nor NHWC.", lambda c: c.layout and not _is_channels_last(c)),
    Feature(
        "axis_order",
        "The order of the axes.",
        lambda c: "channels_last" if _is_channels_last(c) else "other" if c.layout else "channels_first",
        str,
        ("channels_first", "channels_last", "other"),
    ),
    Feature(
        "wide_channels",
        "Every side of the matrix product is at least 8.",
        lambda c: min(c.in_features, c.out_features) >= 8,
    ),
    Feature("groups", "The number of groups.", lambda c: c.feature_groups * c.batch_groups, int),
    Feature("batch", "The size of the batch.", lambda c: c.batch, int),
    Feature("terms", "The number of products in one sum.", lambda c: math.prod(c.canonical_shapes[1][1:]), int),
    *extent("in_features", "The input features of one group.", lambda c: c.in_features),
    *extent("out_features", "The output features of one group.", lambda c: c.out_features),
    *of_sizes(lambda c: sum(c.canonical_shapes, ())),
)


def _conv(window: dict[str, Any] | None = None, **fields: Any) -> Conv:
    windows = Window(size=4, kernel=2), dataclasses.replace(Window(size=6, kernel=3), **window or {})
    return dataclasses.replace(Conv(batch=2, in_features=3, out_features=2, windows=windows), **fields)


def _examples() -> dict[str, Example]:
    return {
        "no_spatial_axes": _conv(windows=()),
        "four_spatial_axes": _conv(windows=(Window(size=3, kernel=2),) * 4),
        "strided": _conv({"size": 7, "stride": 2}),
        "stride_exceeds_kernel": _conv({"size": 11, "stride": 4}),
        "input_dilation": _conv({"input_dilation": 2}),
        "kernel_dilation": _conv({"kernel_dilation": 2}),
        "asymmetric_padding": _conv({"low": 2, "high": 1}),
        "negative_padding": _conv({"low": -1, "high": -1}),
        "padding_exceeds_kernel": _conv({"low": 4, "high": 4}),
        "padding_exceeds_input": _conv({"size": 2, "kernel": 5, "low": 3, "high": 3}),
        "output_sees_only_padding": _conv({"high": 3}),
        "window_reversal": _conv({"reversed": True}),
        "named_padding": _conv({"stride": 2}, padding="SAME_LOWER"),
        "kernel_exceeds_input": _conv({"kernel": 7}),
        "unread_input": _conv({"stride": 2}),
        "pointwise": _conv(windows=(Window(size=4), Window(size=5))),
        "feature_groups": _conv(feature_groups=2),
        "depthwise": _conv(in_features=1, out_features=1, feature_groups=5),
        "depthwise_multiplier": _conv(in_features=1, feature_groups=3),
        "batch_groups": _conv(batch_groups=2),
        "channels_last": _conv(layout=channels_last(2)),
        "unusual_layout": _conv(layout=("WCNH", "IWOH", "HNWC")),
        "wide_channels": _conv(in_features=16, out_features=8),
        "empty": _conv(in_features=0),
        "ragged_tile": _conv({"size": 35}, in_features=9),
        "long_axis": Conv(windows=(Window(size=LONG + 1, kernel=2),)),
    }


OPERATOR = Operator(
    geometry=Conv,
    features=FEATURES,
    examples=_examples,
    share=40,
    functions=("conv_general_dilated",),
    takes_out_sharding=True,
    special_fills=False,
    nonfinite_since=2,
)
