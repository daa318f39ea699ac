"""CSV files, as programs and spreadsheets write them."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from opsuite.errors import InputError
from opsuite.formats.text import read_text

_DELIMITERS = ",;\t|"


def read_rows(path: Path) -> list[tuple[str, list[str]]]:
    """Each row that is not blank, as `file:line` and its cells."""
    try:
        return [(f"{path}:{number}", cells) for number, cells in split_rows(read_text(path))]
    except csv.Error as error:
        raise InputError(f"{path} is not CSV: {error}") from None


def first_rows(text: str) -> list[list[str]]:
    """The rows at the start of a text that may be no CSV at all."""
    return [cells for _, cells in split_rows(text[:100_000])]


def split_rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """Line numbers and cells, stripped, and without the empty ones that end a row."""
    lines = text.split("\n")
    # A title or comment may hold a few commas, but only a row holds many delimiters.
    row = next((line for line in lines if max(map(line.count, _DELIMITERS)) > 4 and line[0] != "#"), "")
    delimiter = max(_DELIMITERS, key=row.count)
    for number, line in enumerate(lines, 1):
        # One line at a time, so that a stray quote spoils one row and not all that follow.
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def column_name(cell: str) -> str:
    """A header's cell without letter case, spaces or punctuation."""
    return re.sub("[^a-z0-9]", "", cell.lower())
