"""Draws one spatial axis of a convolution or a pool: its padded input, and the windows of some outputs beneath."""

from opsuite.report.markup import Markup, rect, svg, text, text_width
from opsuite.steps.window import Window

KINDS = {"data": "input", "pad": "padding", "hole": "dilation hole", "cut": "cut off", "tap": "window"}
_MAX_CELLS = 28
_CELL = 18
_ROW = 19


def kind_at(window: Window, place: int) -> str | None:
    """What lies at `place`, which counts along the dilated input from its first element."""
    inside = 0 <= place < window.dilated
    kept = -window.low <= place < window.dilated + window.high
    if not inside:
        return "pad" if kept else None
    if not kept:
        return "cut"
    return "hole" if place % window.input_dilation else "data"


def _starts(window: Window) -> dict[str, int]:
    """Where the windows of the first two outputs and the last begin."""
    outputs = sorted({0, min(1, window.output - 1), window.output - 1}) if window.output else []
    return {f"out {index}": index * window.stride - window.low for index in outputs} or {"no fit": -window.low}


def places(window: Window) -> list[int | None]:
    """The places to draw. On a long axis those near an edge of anything are kept, and None stands for the rest."""
    edges = {0, window.dilated - 1, -window.low, window.dilated + window.high - 1}
    edges |= {start + offset for start in _starts(window).values() for offset in (0, window.extent - 1)}
    first = min(0, -window.low)
    last = max(edges)
    for reach in range(_MAX_CELLS, -1, -1):
        kept = sorted({p for edge in edges for p in range(max(first, edge - reach), min(last, edge + reach) + 1)})
        if len(kept) <= _MAX_CELLS:
            break
    result: list[int | None] = []
    for before, place in zip([first - 1, *kept], kept):
        result += [place] if place == before + 1 else [None, place]
    return result


def kinds(window: Window) -> set[str | None]:
    holes = "hole" if window.extent > window.kernel else None
    return {"tap", holes, *(kind_at(window, place) for place in places(window) if place is not None)}


def caption(window: Window) -> str:
    w = window
    parts = {
        f"size {w.size}": True,
        f"kernel {w.kernel}": True,
        f"stride {w.stride}": w.stride > 1,
        f"padding ({w.low}, {w.high})": w.low or w.high,
        f"input dilation {w.input_dilation}": w.input_dilation > 1,
        f"kernel dilation {w.kernel_dilation}": w.kernel_dilation > 1,
        "reversed": w.reversed,
    }
    return f"{', '.join(part for part, shown in parts.items() if shown)} → {w.output}"


def picture(window: Window) -> Markup:
    shown = places(window)
    starts = _starts(window)
    left = max(map(text_width, ["input", *starts])) + 8
    parts = [text("dim", 0, row * _ROW + 13, name) for row, name in enumerate(["input", *starts])]
    for column, place in enumerate(shown):
        x = left + column * _CELL
        if place is None:
            parts.append(text("dim.middle", x + 8, 12, "…"))
            continue
        if kind := kind_at(window, place):
            parts.append(rect(kind, x, 1, _CELL - 2, _CELL - 2))
        if kind in ("data", "cut") and place % window.input_dilation == 0 and place // window.input_dilation < 100:
            parts.append(text("index.middle", x + 8, 12.5, place // window.input_dilation))
        for row, start in enumerate(starts.values(), 1):
            if 0 <= place - start < window.extent:
                kind = "hole" if (place - start) % window.kernel_dilation else "tap"
                parts.append(rect(kind, x, row * _ROW + 4, _CELL - 2, 10))
    return svg(left + len(shown) * _CELL, (len(starts) + 1) * _ROW, caption(window), parts)
