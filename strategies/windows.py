"""Draws the axes of a sliding window, for convolutions and pools."""

import dataclasses
import math

from opsuite.steps.window import Window
from opsuite.strategies.sketch import Sketch


@dataclasses.dataclass(frozen=True, kw_only=True)
class Switches:
    """Which ways of sliding the axes of one case may have."""

    stride: bool
    input_dilation: bool
    kernel_dilation: bool
    padding: bool
    large_padding: bool
    negative_padding: bool
    kernel: bool
    may_not_fit: bool


def draw_switches(sketch: Sketch, padding: str | None, strides: bool = True) -> Switches:
    return Switches(
        stride=strides and sketch.switch(1.2),
        input_dilation=not padding and sketch.switch(),
        kernel_dilation=sketch.switch(),
        padding=not padding and sketch.switch(1.5),
        large_padding=not padding and sketch.switch(0.7),
        negative_padding=not padding and sketch.switch(0.7),
        kernel=not sketch.choices.chance(12),
        may_not_fit=sketch.choices.chance(4),
    )


@dataclasses.dataclass(frozen=True)
class DrawnAxis:
    size: int
    kernel: int
    stride: int
    input_dilation: int
    kernel_dilation: int
    pads: tuple[int, int]
    reversed: bool = False


def draw_axis(sketch: Sketch, on: Switches) -> DrawnAxis:
    choices, bounds = sketch.choices, sketch.bounds

    def factor(allowed: bool, most: int) -> int:
        return min(most, choices.weighted({1: 4, 2: 8, 3: 5, 4: 2, 5: 1, 9: 1})) if allowed else 1

    size = sketch.size()
    kernel = choices.weighted({1: 4, 2: 7, 3: 10, 4: 3, 5: 4, 7: 2, 8: 1, 9: 1, 17: 1}) if on.kernel else 1
    stride, input_dilation = factor(on.stride, bounds.max_stride), factor(on.input_dilation, bounds.max_dilation)
    kernel_dilation = factor(on.kernel_dilation, bounds.max_dilation)
    extent = (kernel - 1) * kernel_dilation + 1

    def pad() -> int:
        kinds = {"none": 2, "padding": 6 * on.padding, "large_padding": 5 * on.large_padding}
        match choices.weighted(kinds | {"negative_padding": 4 * on.negative_padding}):
            case "padding":
                return min(choices.integer(1, max(1, extent - 1)), bounds.max_padding)
            case "large_padding":
                return min(choices.pick((extent, min(size, 9))) + choices.integer(0, 3), bounds.max_padding)
            case "negative_padding":
                return max(-choices.weighted({1: 4, 2: 2, 3: 1, 4: 1}), bounds.min_padding)
        return 0

    low = pad()
    return DrawnAxis(size, kernel, stride, input_dilation, kernel_dilation, (low, pad() if choices.chance(70) else low))


def window_of(
    sketch: Sketch, axis: DrawnAxis, size: int, kernel: int, padding: str | None, may_not_fit: bool
) -> Window:
    """The axis as a valid window: the input grows until the kernel fits, or else the window gives way."""
    multiple, (low, high) = sketch.domain.multiple, axis.pads
    kernel = -(-max(1, min(kernel, sketch.bounds.max_kernel)) // multiple) * multiple
    fits_anyway = may_not_fit or size == 0 or padding in ("SAME", "SAME_LOWER")
    needed = (0 if fits_anyway else (kernel - 1) * axis.kernel_dilation + 1) - low - high
    least = math.ceil((needed - 1) / axis.input_dilation) + 1
    if 0 < size < least:
        size = sketch.clamp(least + size - 1 + multiple - 1)
    if size < least:
        low, high = max(low, 0), max(high, 0)
    return Window(
        size=size,
        kernel=kernel,
        stride=axis.stride,
        low=low if size else max(low, 0),
        high=high if size else max(high, 0),
        input_dilation=axis.input_dilation,
        kernel_dilation=axis.kernel_dilation,
        reversed=axis.reversed,
    )
