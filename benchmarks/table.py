"""Prints results."""

from collections.abc import Iterable, Sequence


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.2f}" if abs(cell) < 10 else f"{cell:.1f}"
    return "-" if cell is None else str(cell)


def show(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [[_text(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    for first, *rest in lines:
        print("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip(), flush=True)
