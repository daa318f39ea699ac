"""Composable Kernel's convolution CSV: one geometry a row, with channels counted within a group."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.cases.context import Context, Transform
from opsuite.errors import InputError, at_least
from opsuite.formats import convs
from opsuite.formats.base import FORWARD, Entry, Note, ReadOptions
from opsuite.formats.rows import guarded, integer
from opsuite.formats.tables import ABOVE_HEADER, column_name, first_rows, read_rows, unread_columns
from opsuite.ops.conv.geometry import Conv
from opsuite.steps.window import Window

_PER_AXIS = "Kernel", "Input", "Output", "Stride", "Dilation", "LeftPad", "RightPad"
_COLUMNS_2D, _COLUMNS_3D = (
    ["NDim", "Groups", "BatchSize", "OutChannels", "InChannels", *(n + a for n in _PER_AXIS for a in axes), "TestName"]
    for axes in ("HW", "DHW")
)
_KNOWN = {column_name(name): name for name in _COLUMNS_3D}
_MAX_MAPPED_GROUPS = 64


def recognise(path: Path, text: str) -> bool:
    return any(
        _header(cells) or (len(cells) >= 19 and cells[0] in ("1", "2", "3") and all(map(str.isdigit, cells[1:9])))
        for cells in first_rows(text)
    )


def read(path: Path, options: ReadOptions) -> Iterator[Entry]:
    rows = read_rows(path)
    titles = next((index for index, (_, cells) in enumerate(rows) if _header(cells)), 0)
    header: list[str] = []
    for index, (where, cells) in enumerate(rows):
        if found := _header(cells):
            header = found
            yield from unread_columns(cells, header, where)
        elif cells[0].startswith("#"):
            continue
        elif index >= titles or sum(map(str.isdigit, cells)) > 2:
            yield from guarded(where, _row_entries(cells, header, options))
        else:
            yield ABOVE_HEADER.at(where)


def _header(cells: list[str]) -> list[str]:
    """The column of each cell, empty for one that is not ours, if the row is a header. CK comments its own out."""
    if sum(map(str.isdigit, cells)) > 2:
        return []
    names = [_KNOWN.get(column_name(cell), "") for cell in cells]
    return names if sum(map(bool, names)) >= 3 else []


def _by_column(cells: list[str], header: list[str]) -> dict[str, str]:
    standard = any(
        all(name in ("", *order[i : i + 1]) for i, name in enumerate(header)) for order in (_COLUMNS_2D, _COLUMNS_3D)
    )
    # Under a header in CK's own order NDim may vary from row to row, each row with the cells of its own rank.
    if standard and not ("KernelD" in header and len(cells) >= len(_COLUMNS_3D) - 1):
        header = _COLUMNS_3D if integer("NDim", cells[0]) == 3 else _COLUMNS_2D
    elif standard:
        header = _COLUMNS_3D
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"the header has the column {twice[0]} twice")
    needed = max(i + 1 for i, name in enumerate(header) if name and not name.startswith(("TestName", "Output")))
    if len(cells) < needed:
        raise InputError(f"the row has {len(cells)} cells and needs {needed}")
    return dict(zip(header, [*cells, *[""] * len(header)]))


def _row_entries(cells: list[str], header: list[str], options: ReadOptions) -> Iterator[Entry]:
    row = _by_column(cells, header)

    def number(name: str, minimum: int | None = 1) -> int:
        if name not in row:
            raise InputError(f"the header has no column {name}")
        value = integer(name, row[name])
        at_least(value if minimum is None else minimum, **{name: value})
        return value

    rank = number("NDim", None)
    if rank not in (1, 2, 3):
        raise InputError(f"NDim={rank} must be 1, 2 or 3")
    axes = ("H" if "KernelH" in row else "W", "HW", "DHW")[rank - 1]
    windows = tuple(
        Window(
            size=number(f"Input{axis}", 0),
            kernel=number(f"Kernel{axis}"),
            stride=number(f"Stride{axis}"),
            kernel_dilation=number(f"Dilation{axis}"),
            low=number(f"LeftPad{axis}", None),
            high=number(f"RightPad{axis}", None),
        )
        for axis in axes
    )
    layout = convs.array_layout("NCHW" if options.layout == "NCHW" else "NHWC", rank)
    conv = Conv(
        batch=number("BatchSize", 0),
        in_features=number("InChannels", 0),
        out_features=number("OutChannels", 0),
        feature_groups=number("Groups"),
        windows=windows,
        layout=(layout, convs.kernel_layout(layout), layout),
    )
    for axis, window in zip(axes, windows):
        name = f"Output{axis}"
        if row.get(name) and (stated := number(name, None)) != window.output:
            yield Note("warning", f"{name}={stated}, but the geometry gives {window.output}, which is what runs")
    for dtype in options.dtypes or ("float32",):
        for direction in options.directions or (FORWARD,):
            yield from guarded("", _entries(conv, dtype, direction, row.get("TestName", ""), options))


def _entries(conv: Conv, dtype: str, direction: str, label: str, options: ReadOptions) -> Iterator[Entry]:
    transforms = convs.gradient(direction, dtype, options)
    groups = conv.feature_groups
    if options.layout == "GNHWC" and groups > _MAX_MAPPED_GROUPS:
        yield Note("simplified", f"GNHWC with over {_MAX_MAPPED_GROUPS} groups runs as NHWGC")
    elif options.layout == "GNHWC" and groups > 1:
        # Groups outermost in every array is a map over them.
        conv = dataclasses.replace(conv, feature_groups=1)
        transforms += (Transform("vmap", (0, 1), size=groups),)
    yield Case(conv, dtype, context=Context(transforms=transforms), label=label)
