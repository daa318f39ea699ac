"""Pooling: its features, its corners and its record."""

import dataclasses
import math
from typing import Any

from opsuite.ops.base import CONTEXTS, LONG, Example, Operator
from opsuite.ops.conv.operator import PADDING_FEATURES, WINDOW_FEATURES, on_some_axis
from opsuite.ops.pool.geometry import Pool, slides
from opsuite.program.features import Feature, extent, of_sizes
from opsuite.steps.window import Window


def _is_cumulative(w: Window) -> bool:
    return w.kernel == w.size > 1 and w.stride == w.input_dilation == w.kernel_dilation == 1 and w.output == w.size


FEATURES = (
    *WINDOW_FEATURES,
    on_some_axis("overlapping", "neighbouring windows overlap", lambda w: w.output > 1 and w.stride < w.extent),
    on_some_axis("whole_axis", "one window covers all the input", lambda w: w.output == 1 < w.size <= w.kernel),
    on_some_axis("cumulative", "it is a running sum or extreme", lambda w: _is_cumulative(w) and 0 in (w.low, w.high)),
    Feature("reducer", "The reducer.", lambda p: p.reducer, str, ("sum", "max", "min")),
    Feature("maximum", "It takes the maximum.", lambda p: p.reducer == "max"),
    Feature("minimum", "It takes the minimum.", lambda p: p.reducer == "min"),
    Feature("rank", "The highest rank.", lambda p: len(p.windows), int),
    Feature("spatial_axes", "The number of spatial axes.", lambda p: sum(map(slides, p.windows)), int),
    Feature("last_axis_slides", "The window slides along the last axis.", lambda p: any(map(slides, p.windows[-1:]))),
    *PADDING_FEATURES,
    Feature("terms", "The number of elements in one window.", lambda p: math.prod(w.kernel for w in p.windows), int),
    *extent("last_axis", "The size of the result's last axis.", lambda p: (1, *p.out_shape)[-1]),
    *of_sizes(lambda p: p.shape + p.out_shape),
)


def _pool(reducer: Any = "sum", padding: Any = None, **window: Any) -> Pool:
    varied = dataclasses.replace(Window(size=6, kernel=3), **window)
    windows = Window(size=2), Window(size=4, kernel=2), varied, Window(size=3)
    return Pool(windows=windows, reducer=reducer, padding=padding)


def _examples() -> dict[str, Example]:
    return {
        "maximum": _pool("max"),
        "minimum": _pool("min", low=1, high=1),
        "overlapping": _pool(),
        "strided": _pool("max", size=7, stride=2),
        "stride_exceeds_kernel": _pool(size=11, stride=4),
        "input_dilation": _pool("max", input_dilation=2),
        "kernel_dilation": _pool("min", kernel_dilation=2),
        "asymmetric_padding": _pool("max", low=2, high=1),
        "negative_padding": _pool(low=-1, high=-1),
        "padding_exceeds_kernel": _pool(low=4, high=4),
        "output_sees_only_padding": _pool("max", high=3),
        "named_padding": _pool("max", "SAME_LOWER", stride=2),
        "kernel_exceeds_input": _pool(kernel=7),
        "unread_input": _pool(stride=2),
        "whole_axis": _pool(kernel=6),
        "cumulative": _pool(kernel=6, low=5),
        "last_axis_slides": dataclasses.replace(_pool("max"), windows=_pool().windows[:3]),
        "empty": _pool(size=0, low=2, high=2),
        "ragged_tile": _pool("max", size=35),
        "long_axis": Pool(windows=(Window(size=LONG + 1, kernel=2),)),
    }


OPERATOR = Operator(
    geometry=Pool,
    features=FEATURES,
    examples=_examples,
    share=14,
    functions=("reduce_window",),
    contexts=tuple(kind for kind in CONTEXTS if kind not in ("precision", "doors")),
    special_fills=False,
    nonfinite_since=1,
)
