"""Logs and scripts, in which each line may be another tool's. Every line goes to the readers that know it."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from opsuite.formats.base import ONLY_OPERATORS, Entry, Note, ReadOptions
from opsuite.formats.rows import guarded
from opsuite.formats.text import read_blocks

_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_SHELL = re.compile(r"""\s\d?>|[>|;&`]|\s#|["'],""")
_MAX_REMEMBERED = 2**14


class LineReader:
    """Reads one tool's calls in one log."""

    hints: tuple[str, ...]
    """In lower case. A line is shown to `calls` only if it holds one of them, so noise costs little."""
    program: re.Pattern[str]
    """What starts a command, for a tool whose calls are commands."""
    cached = True
    """Reads a call that recurs only once. Not for calls that depend on earlier lines, or give very many cases."""

    def __init__(self, path: Path, options: ReadOptions):
        self.path = path
        self.options = options

    def calls(self, line: str) -> list[str]:
        """The text of each call in the line. That of a command ends at the shell's next separator or comment."""
        return [_SHELL.split(rest, maxsplit=1)[0] for rest in self.program.split(line)[1:]]

    def entries(self, call: str, number: int) -> Iterable[Entry]:
        """What a call on line `number` gives. An `InputError` or `LeftOut` becomes a note on that line."""
        raise NotImplementedError


@dataclasses.dataclass
class _Noise:
    first: int = 0
    count: int = 0


def read(path: Path, kinds: Sequence[type[LineReader]], options: ReadOptions) -> Iterator[Entry]:
    """The entries of every call in the file, in its order. There are none if no reader knows any line."""
    noise = _Noise()
    found = False
    remembered: dict[tuple[LineReader, str], list[Entry]] = {}
    for reader, call, number in _calls(path, [kind(path, options) for kind in kinds], noise):
        found = True
        entries: Iterable[Entry] | None = remembered.get((reader, call))
        if entries is None:
            entries = guarded("", _entries(reader, call, number))
            if reader.cached and len(remembered) < _MAX_REMEMBERED:
                entries = remembered[reader, call] = list(entries)
        for entry in entries:
            yield entry.at(f"{path}:{number}") if isinstance(entry, Note) else entry
    if found and noise.count:
        yield Note("passed over", "a line that no reader knows", f"{path}:{noise.first}", noise.count)
    if found:
        yield ONLY_OPERATORS


def _entries(reader: LineReader, call: str, number: int) -> Iterator[Entry]:
    """Puts off the reader's work, and so its errors, until they can be caught."""
    yield from reader.entries(call, number)


def has_calls(path: Path, kinds: Sequence[type[LineReader]]) -> bool:
    return any(_calls(path, [kind(path, ReadOptions()) for kind in kinds], _Noise()))


def _calls(path: Path, readers: list[LineReader], noise: _Noise) -> Iterator[tuple[LineReader, str, int]]:
    for first, block in read_blocks(path):
        # Most blocks hold the hints of few readers, or of none.
        lowered = block.lower()
        hints = [hint for reader in readers for hint in reader.hints if hint in lowered]
        for number, line in _statements(block, first):
            lowered = line.lower()
            known = False
            if _holds_any(lowered, hints):
                for reader in readers:
                    if not _holds_any(lowered, reader.hints):
                        continue
                    for call in reader.calls(_COLOUR.sub("", line)):
                        known = True
                        yield reader, call, number
            if not known:
                noise.first = noise.first or number
                noise.count += 1


def _holds_any(text: str, hints: Sequence[str]) -> bool:
    for hint in hints:  # noqa: SIM110 - This runs on every line, and `any` is slower.
        if hint in text:
            return True
    return False


def _statements(block: str, first: int) -> Iterator[tuple[int, str]]:
    """Each line that is neither blank nor a comment, joined with those that its backslash continues."""
    lines = enumerate(map(str.strip, block.split("\n")), first)
    for number, line in lines:
        if not line or line.startswith(("#", "//")):
            continue
        if line[-1] == "\\":
            parts = [line]
            while parts[-1].endswith("\\"):
                parts[-1:] = parts[-1][:-1], next(lines, (0, ""))[1]
            line = " ".join(parts)
        yield number, line
