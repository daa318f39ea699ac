"""Files as text, however they were saved."""

import contextlib
import io
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from opsuite.errors import InputError
from opsuite.formats.base import NoCases

MAX_CHARACTERS = 64 * 2**20
"""The most that is held at once: a file that is read whole, or one line of a file that is read by lines."""
_BLOCK = 2**20
_SNIFFED = 4096
_LONG = 200
_DATA = re.compile(rf"([-+., 0-9A-Fa-f]{{40}})[-+., 0-9A-Fa-f]{{{_LONG},}}([-+., 0-9A-Fa-f]{{40}})")


def read_text(path: Path, limit: int | None = None) -> str:
    """The whole file, without its BOM and with LF line ends."""
    with _opened(path) as stream:
        if limit and os.fstat(stream.fileno()).st_size > limit:
            raise InputError(f"{path} is longer than the limit of {limit:,} bytes")
        return _checked(stream.read() if limit else stream.read(MAX_CHARACTERS + 1), str(path), limit)


def read_start(path: Path) -> str:
    """Enough of the file to tell its format."""
    with _opened(path) as stream:
        start = stream.read(_BLOCK)
    # Further in, a NUL is what a crash or a rotation left in a log.
    _checked(start[:_SNIFFED], str(path))
    return start


def read_blocks(path: Path) -> Iterator[tuple[int, str]]:
    """A file of any length in blocks of whole lines, each with the number of its first line.

    No block ends in a line that a backslash continues. Long runs of numbers, such as a model's weights, are cut short.
    """
    number = 1
    with _opened(path) as stream:
        while part := stream.read(_BLOCK):
            parts = []
            length = 0
            while part:
                parts.append(_DATA.sub(r"\1\2", part) if part.count("\n") * _LONG < len(part) else part)
                length += len(parts[-1])
                check_length(length, f"{path}:{number}: a line from here on")
                is_whole = part.endswith("\n") and part.rstrip()[-1:] not in ("", "\\")
                part = "" if is_whole else stream.readline(_BLOCK)
            block = "".join(parts)
            yield number, block
            number += block.count("\n")


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line as `file:line` and its text, from a file of any length."""
    with _opened(path) as stream:
        for number, line in enumerate(iter(lambda: stream.readline(MAX_CHARACTERS + 1), ""), 1):
            yield f"{path}:{number}", _checked(line, f"{path}:{number}").rstrip("\n")


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[io.TextIOWrapper]:
    try:
        with open(path, "rb") as raw:
            # Every format's syntax is ASCII, so a byte of another code page can only spoil a name or a comment.
            yield io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)[:4]), errors="replace")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None


def _checked(text: str, where: str, limit: int | None = None) -> str:
    if "\0" in text:
        raise NoCases(f"{where} is binary, not text; unpack an archive, and save a spreadsheet as CSV")
    check_length(0 if limit else len(text), where)
    return text


def check_length(characters: int, what: str) -> None:
    if characters > MAX_CHARACTERS:
        raise InputError(f"{what} is longer than the limit of {MAX_CHARACTERS:,} characters")
