"""Draws pools."""

import dataclasses
import math
from typing import Any

from opsuite.cases.case import Case
from opsuite.ops.pool.geometry import Pool
from opsuite.program.dtypes import DTYPES
from opsuite.program.outside import NUMBERS, ORDERED
from opsuite.steps.window import Window
from opsuite.strategies.sketch import Sketch
from opsuite.strategies.windows import DrawnAxis, draw_axis, draw_switches, window_of

_RANKS = {0: 1, 1: 20, 2: 22, 3: 18, 4: 28, 5: 5, 6: 1}


def draw(sketch: Sketch) -> Case:
    choices, bounds = sketch.choices, sketch.bounds
    reducer: Any = choices.weighted({"sum": 4, "max": 5, "min": 2})
    padding: Any = choices.pick(("VALID", "SAME", "SAME", "SAME_LOWER")) if choices.chance(16) else None
    on, rank = draw_switches(sketch, padding), sketch.rank(_RANKS)
    places = {"last": range(rank)[-2:], "inner": range(1, rank - 1) or range(rank)}.get(
        choices.weighted({"last": 3, "inner": 4, "any": 3}), choices.shuffled(range(rank))[: choices.integer(1, 3)]
    )
    axes = {place: draw_axis(sketch, on) for place in sorted(places)[: bounds.max_spatial_axes]}
    if axes and choices.chance(25):  # Libraries have paths of their own for square windows.
        axes = {place: dataclasses.replace(axes[min(axes)], size=axis.size) for place, axis in axes.items()}
    form = choices.weighted({"drawn": 32, "tiled": 3, "whole": 3, "cumulative": 2 * (not padding)})

    def window(axis: DrawnAxis, size: int, kernel: int) -> Window:
        """Compilers know windows that do not overlap, that cover an axis, and that make a running sum."""
        if form == "drawn" or not size or (form != "tiled" and size > 8 * bounds.max_kernel):
            return window_of(sketch, axis, size, kernel, padding, on.may_not_fit)
        if form == "tiled":
            tiled = dataclasses.replace(axis, stride=min(kernel, bounds.max_stride) or 1)
            return window_of(sketch, tiled, size, kernel, padding, on.may_not_fit)
        reach, backwards = (size - 1) * (form == "cumulative"), axis.kernel % 2
        return Window(size=size, kernel=size, low=reach * (1 - backwards), high=reach * backwards)

    def build(sizes: list[int]) -> Pool:
        kernels = dict(zip(axes, sizes[rank:]))
        windows = (window(axes[i], n, kernels[i]) if i in axes else Window(size=n) for i, n in enumerate(sizes[:rank]))
        return Pool(windows=tuple(windows), reducer=reducer, padding=padding)

    sizes = [axes[place].size if place in axes else sketch.size() for place in range(rank)]
    pool = sketch.fitted([*sizes, *(axis.kernel for axis in axes.values())], build, _cost)
    kinds = NUMBERS if reducer == "sum" else ORDERED
    return Case(pool, sketch.dtype([name for name, dtype in DTYPES.items() if dtype.kind in kinds]))


def _cost(pool: Pool) -> tuple[int, int]:
    windows = pool.padded_windows
    # The reference gathers every element of every window, which costs as much as many multiplications.
    work = 16 * math.prod(max(w.output, 1) * w.kernel for w in windows)
    return math.prod(max(w.padded, w.size, 1) for w in windows), work
