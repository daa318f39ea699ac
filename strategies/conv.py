"""Draws convolutions."""

import dataclasses
import math
from typing import Any

from opsuite.cases.case import Case
from opsuite.ops.conv.geometry import Conv, channels_first, channels_last
from opsuite.strategies.sketch import Sketch
from opsuite.strategies.windows import draw_axis, draw_switches, window_of


def draw(sketch: Sketch) -> Case:
    choices, bounds = sketch.choices, sketch.bounds
    keeps_shape = choices.chance(5)
    padding: Any = "SAME" if keeps_shape else None
    if not keeps_shape and choices.chance(16):
        padding = choices.pick(("VALID", "SAME", "SAME", "SAME_LOWER"))
    on = draw_switches(sketch, padding, strides=not keeps_shape)
    weights = {0: 1, 1: 10, 2: 13, 3: 3, 4: 1}
    rank = sketch.rank({n: w for n, w in weights.items() if bounds.min_spatial_axes <= n <= bounds.max_spatial_axes}, 2)
    axes = choices.several(rank, lambda: draw_axis(sketch, on))
    if rank > 1 and choices.chance(25):  # Libraries have paths of their own for square windows.
        axes = [dataclasses.replace(axes[0], size=axis.size) for axis in axes]
    if sketch.switch(0.25):
        axes = [dataclasses.replace(axis, reversed=not choices.chance(30)) for axis in axes]
    grouping = choices.weighted({"feature": 3, "depthwise": 3, "batch": 2}) if sketch.switch() else None
    groups = choices.weighted({2: 8, 3: 5, 4: 3, 5: 1, 8: 2, 9: 1, 16: 1, 33: 1}) if grouping else 1
    layout = _layout(sketch, rank)
    depthwise = grouping == "depthwise" or (grouping == "batch" and choices.chance(40))
    sizes = [sketch.size(), *(sketch.clamp(1) if depthwise and choices.chance(p) else sketch.size() for p in (100, 50))]

    def build(sizes: list[int]) -> Conv:
        count = min(groups, bounds.max_groups, max(1, bounds.max_size // max(1, *sizes[:3])))
        return Conv(
            batch=sizes[0],
            in_features=sizes[1],
            out_features=sizes[1 if keeps_shape else 2],
            feature_groups=1 if grouping == "batch" else count,
            batch_groups=count if grouping == "batch" else 1,
            windows=tuple(
                window_of(sketch, axis, size, kernel, padding, on.may_not_fit)
                for axis, size, kernel in zip(axes, sizes[3:], sizes[3 + rank :])
            ),
            padding=padding,
            layout=(*layout[:2], layout[0]) if keeps_shape else layout,
        )

    return sketch.typed(sketch.fitted([*sizes, *(a.size for a in axes), *(a.kernel for a in axes)], build, _cost))


def _layout(sketch: Sketch, rank: int) -> tuple[str, str, str]:
    choices, first, last = sketch.choices, channels_first(rank), channels_last(rank)
    kind = choices.weighted({"first": 36, "last": 36, "mixed": 10, "any": 18})
    if kind in ("first", "last"):
        return first if kind == "first" else last
    lhs, rhs, out = (
        choices.pick(common) if kind == "mixed" else "".join(choices.shuffled(common[0])) for common in zip(first, last)
    )
    return lhs, rhs, out


def _cost(conv: Conv) -> tuple[int, int]:
    # An empty axis makes the others no cheaper to compile or to index.
    lhs, rhs, out = ([max(size, 1) for size in shape] for shape in conv.canonical_shapes)
    padded = math.prod(lhs[:2]) * math.prod(max(w.padded, w.size) for w in conv.padded_windows)
    # With few output features the reference is bound by gathering, not by multiplying.
    work = math.prod(out) * math.prod(rhs[1:]) * max(1, 4 // max(1, conv.out_features))
    return max(padded, math.prod(rhs), math.prod(out)), work
