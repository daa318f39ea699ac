"""Draws image filters."""

from typing import Any

from opsuite.cases.case import Case
from opsuite.errors import require
from opsuite.ops.image_filter.geometry import FILTER_SIZES, ImageFilter
from opsuite.strategies.sketch import Sketch


def draw(sketch: Sketch) -> Case:
    choices = sketch.choices
    results = [name for name in ("uint8", "int16") if name in sketch.domain.results]
    filters = [size for size in FILTER_SIZES if size <= sketch.bounds.max_kernel]
    require(results and filters, "no result dtype or no filter size is allowed")
    kind = choices.weighted({"square": 4, "rectangle": 4, "separable": 3})
    height = choices.pick(filters)
    width = choices.pick(filters) if kind == "rectangle" else height
    scales = {1: 3, choices.integer(2, 7): 4, choices.integer(8, 255): 3, 0: 2 * (height == width)}
    fields: dict[str, Any] = {
        "filter_height": height,
        "filter_width": width,
        "separable": kind == "separable",
        "small_coefficients": choices.chance(40),
        "scale": choices.weighted(scales),
        "border": choices.pick(("CONSTANT", "REPLICATE", "UNDEFINED")),
        "constant": choices.integer(0, 255),
        "vectorised": sketch.switch(),
        "arithmetic": choices.pick(("int32", "float32")),
    }
    # Most images must be larger than the filter, or an undefined border would leave nothing to compare.
    margins = (0, 0) if choices.chance(25) else (height - 1, width - 1)

    def build(sizes: list[int]) -> ImageFilter:
        planes, rows, columns = (sketch.clamp(size + margin) for size, margin in zip(sizes, (0, *margins)))
        return ImageFilter(planes=planes, height=rows, width=columns, **fields)

    sizes = [sketch.size() if choices.chance(35) else 1, sketch.size(), sketch.size()]
    return Case(sketch.fitted([max(size, 1) for size in sizes], build, _cost), "uint8", choices.pick(results))


def _cost(f: ImageFilter) -> tuple[int, int]:
    pixels = f.planes * (f.height + f.filter_height) * (f.width + 16) * (1 + f.vectorised)
    return pixels, pixels * f.filter_height * f.filter_width // 4
