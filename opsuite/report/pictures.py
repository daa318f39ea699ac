"""Draws the geometry of a case."""

import math
from collections.abc import Mapping, Sequence

from opsuite.cases.case import Case
from opsuite.ops.attention.geometry import Attention
from opsuite.ops.conv.geometry import Conv, spatial_letters
from opsuite.ops.dot.geometry import Dot
from opsuite.ops.expand.geometry import Expand
from opsuite.ops.pool.geometry import Pool, slides
from opsuite.program.dtypes import DTYPES
from opsuite.program.types import Shape, Type
from opsuite.report import window_picture
from opsuite.report.markup import Markup, join, legend, rect, svg, tag, text, text_width
from opsuite.steps.window import Window

_RULED = 8
"""An axis up to this long is drawn element by element."""
_UNIT = 10
_DEPTH = 4


def geometry(case: Case) -> Markup:
    if isinstance(case.geometry, Conv):
        windows = case.geometry.padded_windows
        return join(_shapes(case, case.geometry.layouts), _windows(dict(zip(spatial_letters(len(windows)), windows))))
    if isinstance(case.geometry, Pool):
        axes = enumerate(case.geometry.padded_windows)
        return join(_shapes(case), _windows({f"axis {axis}": window for axis, window in axes if slides(window)}))
    if isinstance(case.geometry, Attention):
        return join(_shapes(case), _seen_keys(case.geometry))
    if type(case.geometry) is Dot:
        return _dot(case.geometry)
    return _expand(case.geometry) if isinstance(case.geometry, Expand) else _shapes(case)


def _length(size: int) -> float:
    return _UNIT * max(size, 0.4) if size <= _RULED else _UNIT * _RULED + min(60, 5 * math.log2(size / _RULED))


def _block(kind: str, x: float, y: float, sheets: int, rows: int, columns: int) -> Markup:
    """A stack of matrices, whose front sheet has its corner at (x, y)."""
    width = _length(columns)
    height = _length(rows)
    kind = kind if sheets * rows * columns else "hole"
    parts = [rect(kind, x + _DEPTH * i, y - _DEPTH * i, width, height) for i in reversed(range(min(sheets, 3) or 1))]
    lines = [f"M{x:.1f} {y + _UNIT * i:.1f}h{width:.1f}" for i in range(1, rows if rows <= _RULED else 0)]
    lines += [f"M{x + _UNIT * i:.1f} {y:.1f}v{height:.1f}" for i in range(1, columns if columns <= _RULED else 0)]
    return join(parts, tag("path.rule", d="".join(lines)))


def _shapes(case: Case, layouts: Sequence[str] = ()) -> Markup:
    """Any operator: a block for each operand and for the result, showing its last two axes."""
    arrays = [(spec.name, spec.type) for spec in case.geometry.operands(case.options)]
    operands = len(arrays)
    if result := Case(case.geometry, case.dtype, case.result_dtype, case.rhs_dtype).plan.uses[0].result:
        arrays.append(("result", result.type))
    figures = []
    for index, (name, type) in enumerate(arrays):
        *sheets, rows, columns = (1, 1, *type.shape)
        if index == operands:
            kind = "out"
        elif index:
            kind = "tap"
        else:
            kind = "data"
        block = _block(kind, 1, 2 * _DEPTH + 1, math.prod(sheets), rows, columns)
        drawing = svg(_length(columns) + 2 * _DEPTH + 2, _length(rows) + 2 * _DEPTH + 2, name, block)
        layout = f" {layouts[index]}" if layouts else ""
        figures.append(tag("figure", drawing, tag("figcaption", tag("b", name), layout, tag("br"), _spelled(type))))
    if result:
        figures.insert(operands, tag("span.arrow", "→"))
    return tag("div.shapes", figures)


def _spelled(type: Type) -> str:
    return f"{DTYPES[type.dtype].short}{_listed(type.shape)}"


def _listed(shape: Shape) -> str:
    return f"[{','.join(map(str, shape))}]"


def _windows(windows: Mapping[str, Window]) -> Markup | None:
    if not windows:
        return None
    figures = [
        tag("figure", tag("figcaption", tag("b", letter), " ", window_picture.caption(w)), window_picture.picture(w))
        for letter, w in windows.items()
    ]
    used = set().union(*map(window_picture.kinds, windows.values()))
    return join(figures, legend({kind: name for kind, name in window_picture.KINDS.items() if kind in used}))


def _seen_keys(attention: Attention) -> Markup | None:
    """A row for each query, or for some of many, with the keys that a causal mask and a window leave it."""
    (before, after) = attention.step.reach
    queries = attention.queries
    keys = attention.keys
    if math.isinf(after) or not queries:
        return None
    rows = min(queries, 32)
    width = _length(keys)
    height = _length(queries)
    parts = [rect("hole", 1, 1, width, height)]
    for row in range(rows):
        query = row * queries // rows
        first = max(0, query - before)
        stop = min(keys, query + after + 1)
        if first < stop:
            parts.append(
                rect(
                    "data",
                    1 + width * first / keys,
                    1 + height * row / rows,
                    width * (stop - first) / keys,
                    height / rows,
                )
            )
    label = f"{queries} queries down, {keys} keys across"
    drawing = tag("figure", tag("figcaption", label), svg(width + 2, height + 2, label, parts))
    return join(drawing, legend({"data": "seen", "hole": "hidden"}))


def _dot(dot: Dot) -> Markup:
    """As a matrix product is drawn by hand: the result lies beside the left operand and beneath the right one."""
    groups = {"batch": dot.batch, "M": dot.lhs_free, "K": dot.contracting, "N": dot.rhs_free}
    batch, m, k, n = map(math.prod, groups.values())
    left = text_width(str(m)) + 8
    top = 28
    x = left + max(_length(k), text_width(str(k))) + 18
    y = top + _length(k) + 18
    drawing = svg(
        x + _length(n) + text_width(str(max(k, n))) + 16,
        y + _length(m) + 8,
        f"{batch} products of {m} by {k} with {k} by {n}",
        _block("data", left, y, batch, m, k),
        _block("tap", x, top, batch, k, n),
        _block("out", x, y, batch, m, n),
        text("dim", 0, y + _length(m) / 2 + 4, m),
        text("dim", left, y - 13, k),
        text("dim", x, top - 13, n),
        text("dim", x + _length(n) + 13, top + _length(k) / 2 + 4, k),
    )
    (lhs_summed, rhs_summed), _ = dot.dimension_numbers
    sizes = ", ".join(f"{name} {'×'.join(map(str, axes))}" for name, axes in groups.items() if axes)
    names = {
        "data": f"left {_listed(dot.lhs_shape)}, summed over {_listed(lhs_summed)}",
        "tap": f"right {_listed(dot.rhs_shape)}, summed over {_listed(rhs_summed)}",
        "out": f"result {_listed(dot.out_shape)}",
    }
    return join(tag("figure", tag("figcaption", sizes or "two scalars"), drawing), legend(names))


def _expand(expand: Expand) -> Markup:
    """A box for each axis, and a line from each axis of the operand to the one that it becomes."""
    left = 60
    step = max([28, *(text_width(str(size)) + 16 for size in expand.shape)])
    parts = [text("dim", 0, 16, "operand"), text("dim", 0, 80, "result")]

    def box(kind: str, axis: int, y: int, size: int) -> None:
        x = left + axis * step
        parts.extend([rect(kind, x, y, step - 6, 22), text("middle", x + step / 2 - 3, y + 15, size)])

    for axis, (size, target) in enumerate(zip(expand.operand_shape, expand.dimensions)):
        start, end = (left + (index + 0.5) * step - 3 for index in (axis, target))
        parts.append(tag("path.link", d=f"M{start:.1f} 23C{start:.1f} 44 {end:.1f} 44 {end:.1f} 65"))
        box("data", axis, 1, size)

    def kind_of(axis: int) -> str:
        if axis in expand.stretched:
            return "pad"
        return "data" if axis in expand.dimensions else "out"

    kinds = [kind_of(axis) for axis in range(len(expand.shape))]
    for axis, (kind, size) in enumerate(zip(kinds, expand.shape)):
        box(kind, axis, 65, size)
    parts += [text("", left, y, "scalar") for y, axes in ((16, expand.dimensions), (80, expand.shape)) if not axes]
    label = f"{_listed(expand.operand_shape)} → {_listed(expand.shape)}"
    names = {"data": "kept axis", "pad": "stretched from 1", "out": "new axis"}
    return join(
        tag("figure", tag("figcaption", label), svg(left + max(2, len(kinds)) * step, 89, label, parts)),
        legend({kind: name for kind, name in names.items() if kind in kinds}),
    )
