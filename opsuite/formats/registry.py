"""The readers, and which ones a file needs. Each is imported when it is first asked for."""

import itertools
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from opsuite.errors import InputError
from opsuite.formats import logs
from opsuite.formats.base import Entry, FileReader, NoCases, ReadOptions
from opsuite.formats.text import read_start


class Readers(NamedTuple):
    """Where a format's readers are, below `opsuite.formats`."""

    file: str = ""
    """The `FileReader` of a file that is all in this format."""
    lines: str = ""
    """The `LineReader` of its lines among others."""
    quotes_commands: bool = False
    """Whether a command in such a file is only a name or a comment. In any other, a command makes it a log."""


READERS = {
    "jsonl": Readers("jsonl", quotes_commands=True),
    "hlo": Readers("xla.modules", "xla.modules:Instructions"),
    "pypto": Readers("pypto"),
    "miopen": Readers(lines="amd.miopen:Commands"),
    "rocblas-bench": Readers(lines="amd.rocblas.bench:Commands"),
    "rocblas-trace": Readers(lines="amd.rocblas.trace:TracedCalls"),
    "rocblas-yaml": Readers("amd.rocblas.suites", "amd.rocblas.suites:Profile", quotes_commands=True),
    "hipblaslt-bench": Readers(lines="amd.hipblaslt:Commands"),
    "ck": Readers("amd.ck_csv"),
    "onednn-verbose": Readers(lines="onednn.verbose:Verbose"),
    "benchdnn": Readers("onednn.benchdnn:BENCHDNN", "onednn.benchdnn:Commands"),
    "benchdnn-deconv": Readers("onednn.benchdnn:BENCHDNN_DECONV"),
}
"""The first to recognise a file reads it, so those with a loose syntax come last."""


def read_file(path: Path, options: ReadOptions, insist: bool) -> Iterator[Entry]:
    """A file's entries. `insist` takes it to be in the format that the options name, whatever it looks like."""
    start = read_start(path)
    if options.format and options.format not in READERS:
        raise InputError(f"unknown format {options.format!r}; choose from {', '.join(READERS)}")
    formats = [READERS[options.format]] if options.format else list(READERS.values())
    whole = next((format for format in formats if format.file and _reader(format).recognise(path, start)), None)
    if whole:
        others = [format for format in formats if format != whole]
        if whole.quotes_commands or not logs.has_calls(path, _line_readers(others)):
            return _reader(whole).read(path, options)
    elif insist and options.format and formats[0].file and not logs.has_calls(path, _line_readers(formats)):
        return _reader(formats[0]).read(path, options)
    entries = logs.read(path, _line_readers(formats), options)
    if first := next(entries, None):
        return itertools.chain([first], entries)
    if not start.strip():
        raise NoCases(f"{path} is empty")
    if options.format:
        raise NoCases(f"{path} has no cases: nothing in it describes one in the format {options.format}")
    raise NoCases(f"cannot tell the format of {path}; name it with --format: {', '.join(READERS)}")


def _reader(format: Readers) -> FileReader:
    return _load(format.file)


def _line_readers(formats: list[Readers]) -> list[type[logs.LineReader]]:
    return [_load(format.lines) for format in formats if format.lines]


def _load(name: str) -> Any:
    return pkgutil.resolve_name(f"opsuite.formats.{name}")
