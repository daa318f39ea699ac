"""The file of `--record`."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from opsuite.database.files import is_stream, write_output, writing


class Record:
    """An earlier record stays until there is a first verdict.

    A failed write is said once and kept in `error`, so that the session goes on and reports what it finds.
    """

    def __init__(self, path: str, warn: Callable[[str], None]):
        self._path = path
        self._warn = warn
        self.error: OSError | None = None
        self._file = self._opened() if is_stream(Path(path)) else None

    def _opened(self) -> TextIO:
        with writing(self._path):
            return open(self._path, "a", buffering=1, encoding="utf-8")

    def add(self, line: str) -> None:
        if self.error:
            return
        try:
            if self._file:
                with writing(self._path):
                    self._file.write(line)
            else:
                write_output(self._path, line)
                self._file = self._opened()
        except OSError as error:
            self.error = error
            self._warn(f"{error}. The session goes on, and the record stays incomplete.")

    def close(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):  # Only the line that `add` could not write is left to flush.
                self._file.close()
