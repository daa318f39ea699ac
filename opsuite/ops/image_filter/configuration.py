"""What the library works out before it runs a filter: the valid region, and the padding of its tensors."""

from typing import NamedTuple

STORED = 8
"""The pixels that a vectorised kernel writes in one step."""
LOADED = 16
"""The pixels of each row that it reads for them, starting one border before the first."""


class Region(NamedTuple):
    top: int
    left: int
    height: int
    width: int


class Padding(NamedTuple):
    top: int
    right: int
    bottom: int
    left: int


def valid_region(height: int, width: int, rows: int, columns: int, border: str) -> Region:
    """Where the result is defined, for a filter that reaches `rows` and `columns` from its centre."""
    if border != "UNDEFINED":
        return Region(0, 0, height, width)
    return Region(rows, columns, max(0, height - 2 * rows), max(0, width - 2 * columns))


def source_padding(width: int, rows: int, columns: int, border: str) -> Padding:
    right = _overrun(width, columns, border, LOADED, -columns)
    return Padding(0, right, 0, 0) if border == "UNDEFINED" else Padding(rows, right, rows, columns)


def destination_padding(width: int, columns: int, border: str) -> Padding:
    return Padding(0, _overrun(width, columns, border, STORED, 0), 0, 0)


def _overrun(width: int, columns: int, border: str, accessed: int, offset: int) -> int:
    """How far past a row the last step reaches, when each touches `accessed` pixels from `offset` on."""
    skipped = columns if border == "UNDEFINED" else 0
    steps = -(-(width - 2 * skipped) // STORED)
    return max(0, skipped + (steps - 1) * STORED + offset + accessed - width)
