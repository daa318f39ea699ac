"""The file of `--record`."""

import contextlib
from collections.abc import Callable

from opsuite.database.files import writing


class Record:
    """A failed write is said once and kept in `error`, so that the session goes on and reports what it finds."""

    def __init__(self, path: str, warn: Callable[[str], None]):
        self._path, self._warn = path, warn
        self.error: OSError | None = None
        with writing(path):
            self._file = open(path, "w", buffering=1)  # noqa: SIM115

    def add(self, line: str) -> None:
        if self.error:
            return
        try:
            with writing(self._path):
                self._file.write(line)
        except OSError as error:
            self.error = error
            self._warn(f"{error}. The session goes on, and the record stays incomplete.")

    def close(self) -> None:
        with contextlib.suppress(OSError):  # Only the line that `add` could not write is left to flush.
            self._file.close()
