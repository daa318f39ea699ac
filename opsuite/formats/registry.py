"""The readers, and which one a file needs."""

from pathlib import Path

from opsuite.errors import InputError
from opsuite.formats import ck_csv, hlo, jsonl, miopen, pypto, rocblas_bench, rocblas_yaml
from opsuite.formats.base import Reader
from opsuite.formats.benchdnn.reader import BENCHDNN, BENCHDNN_DECONV
from opsuite.formats.text import read_start

_LOGS: tuple[Reader, ...] = miopen, rocblas_bench
"""These pick their own lines out of a log, and one program's log may hold both kinds."""
_IN_ORDER: tuple[Reader, ...] = (jsonl, hlo, pypto, *_LOGS, rocblas_yaml, ck_csv, BENCHDNN, BENCHDNN_DECONV)
READERS = {reader.NAME: reader for reader in _IN_ORDER}
"""The first to recognise a file reads it, so formats with a loose syntax come last."""


def named(name: str) -> Reader:
    if name not in READERS:
        raise InputError(f"unknown format {name!r}; choose from {', '.join(READERS)}")
    return READERS[name]


def recognised(path: Path) -> list[Reader]:
    """The reader of a file or folder, if it has one; of a log, every reader that has lines in it."""
    text = "" if path.is_dir() else read_start(path)
    found = (reader for reader in READERS.values() if reader.recognise(path, text))
    first = next(found, None)
    if first in _LOGS:
        return [first, *(reader for reader in found if reader in _LOGS)]
    return [first] if first else []
