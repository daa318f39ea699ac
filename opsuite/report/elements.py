"""Shows the expected, actual and wrong elements of the plane that a finding's evidence holds."""

import cmath

from opsuite.oracle.evidence import Element, Grid, Mismatch
from opsuite.report.markup import Markup, join, rect, svg, tag, text, text_width

_MAX_SIDE = 24
_MAX_WIDTH = 230
"""A plane whose numbers would need more room shows colours alone, and each number under the pointer."""
Plane = list[list[str]]


def picture(mismatch: Mismatch, grid: Grid) -> Markup:
    expected, actual = ([r.split()[:_MAX_SIDE] for r in rows[:_MAX_SIDE]] for rows in (grid.expected, grid.actual))
    wrong = [list(row[:_MAX_SIDE]) for row in grid.wrong[:_MAX_SIDE]]
    longest = max(text_width(value) for row in expected + actual for value in row)
    numbered = max(22, longest + 8) * len(wrong[0]) <= _MAX_WIDTH and len(wrong) <= 12
    cell = (max(22, longest + 8), 22) if numbered else (min(16, 168 // max(len(wrong), len(wrong[0]))),) * 2
    scale = max(abs(_signed(value)) for row in expected for value in row) or 1.0
    planes = {
        "expected": _plane(expected, wrong, cell, scale, numbered, "was"),
        "actual": _plane(actual, wrong, cell, scale, numbered, "differs"),
        "wrong": _mask(wrong, cell[1]),
    }
    return join(
        tag("div.planes", (tag("figure", tag("figcaption", name), plane) for name, plane in planes.items())),
        tag("p.legend", _where(grid, list(mismatch.shape), len(wrong), len(wrong[0]))),
        None if numbered else _first_wrong(mismatch.elements),
    )


def _signed(value: str) -> float:
    """What decides a cell's colour: its larger component, with the sign of the real part. 0 for NaN and infinities."""
    number = complex(value)
    size = max(abs(number.real), abs(number.imag)) if cmath.isfinite(number) else 0.0
    return -size if number.real < 0 else size


def _plane(values: Plane, wrong: Plane, cell: tuple[float, ...], scale: float, numbered: bool, mark: str) -> Markup:
    (width, height) = cell
    parts = []
    for i, row in enumerate(values):
        for j, value in enumerate(row):
            x = j * width + 1
            y = i * height + 1
            signed = _signed(value)
            shade = f"{'minus' if signed < 0 else 'plus'}{round(3 * min(1, abs(signed) / scale) + 0.49)}"
            box = rect(f"{shade}.{mark}" if wrong[i][j] == "x" else shade, x, y, width - 2, height - 2)
            label = text("middle", x + width / 2 - 1, y + 14, value) if numbered else tag("title", value)
            parts.append(tag("g", box, label))
    return svg(len(values[0]) * width, len(values) * height, "values", parts)


def _mask(wrong: Plane, side: float) -> Markup:
    cells = (
        rect("bad" if mark == "x" else "plus0", j * side + 1, i * side + 1, side - 2, side - 2)
        for i, row in enumerate(wrong)
        for j, mark in enumerate(row)
    )
    return svg(len(wrong[0]) * side, len(wrong) * side, "wrong elements", cells)


def _where(grid: Grid, shape: list[int], rows: int, columns: int) -> str:
    spans = dict(zip(reversed(grid.axes), (columns, rows)))
    index = [f"{at}:{at + spans[axis]}" if axis in spans else str(at) for axis, at in enumerate(grid.origin)]
    return f"result[{', '.join(index)}] of shape {shape}" if shape else "the result is a scalar"


def _first_wrong(elements: tuple[Element, ...]) -> Markup:
    names = ("index", "expected", "actual")
    rows = (tag("tr", (tag("td", text) for text in (str(list(e.index)), e.expected, e.actual))) for e in elements[:5])
    return tag("table.numbers", tag("tr", (tag("th", name) for name in names)), rows)
