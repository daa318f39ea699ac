"""Files as text, however they were saved."""

import contextlib
import io
import json
from collections.abc import Iterator
from pathlib import Path

from opsuite.errors import InputError

MAX_CHARACTERS = 64 * 2**20
"""The most that is held at once: a file that is read whole, or one line of a file that is read by lines."""
_START = 2**20


def read_text(path: Path) -> str:
    """The whole file, without its BOM and with LF line ends."""
    with _opened(path) as stream:
        return _checked(stream.read(MAX_CHARACTERS + 1), str(path))


def read_start(path: Path) -> str:
    """Enough of the file to tell its format."""
    with _opened(path) as stream:
        return _checked(stream.read(_START), str(path))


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


def _checked(text: str, where: str) -> str:
    if "\0" in text:
        raise InputError(f"{where} is binary, not text; unpack an archive, and save a spreadsheet as CSV")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{where} is longer than the limit of {MAX_CHARACTERS:,} characters")
    return text
