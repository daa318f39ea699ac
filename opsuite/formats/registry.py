"""The readers, and which one a file needs."""

from pathlib import Path

from opsuite.errors import InputError
from opsuite.formats import ck_csv, hlo, jsonl, miopen, pypto
from opsuite.formats.base import Reader
from opsuite.formats.benchdnn.reader import BENCHDNN, BENCHDNN_DECONV
from opsuite.formats.text import read_start

_IN_ORDER: tuple[Reader, ...] = (jsonl, hlo, pypto, miopen, ck_csv, BENCHDNN, BENCHDNN_DECONV)
READERS = {reader.NAME: reader for reader in _IN_ORDER}
"""The first to recognise a file reads it, so formats with a loose syntax come last."""


def named(name: str) -> Reader:
    if name not in READERS:
        raise InputError(f"unknown format {name!r}; choose from {', '.join(READERS)}")
    return READERS[name]


def recognised(path: Path) -> Reader | None:
    text = "" if path.is_dir() else read_start(path)
    return next((reader for reader in READERS.values() if reader.recognise(path, text)), None)
