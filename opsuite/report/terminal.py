"""Progress and summaries as plain text."""

import re
import shutil
import sys
import textwrap
import threading
import time
from collections.abc import Callable, Iterable, Mapping

from opsuite.errors import printable

_ORDER = ("pass", "inexact", "unsupported", "skipped", "wrong", "error", "crash", "hang", "unstable", "internal")


def sentence(words: str) -> str:
    """A file's name keeps its case."""
    is_name = re.match(r"\S*[.[]", words)
    return f"{words}." if is_name else f"{words[:1].upper()}{words[1:]}."


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def verdicts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in _ORDER if counts.get(verdict))


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def remaining(started: float, done: int, total: int) -> str:
    """The end of a progress line: how long the rest will take at the pace since `started`."""
    return f", about {duration((time.monotonic() - started) * (total - done) / done)} left" if 0 < done < total else ""


def labelled(rows: Iterable[tuple[str, str]], indent: str = "") -> str:
    width = max(80, min(shutil.get_terminal_size((120, 24)).columns, 140))
    return "\n".join(
        textwrap.fill(
            printable(text),
            width,
            initial_indent=f"{indent}{label:<11}",
            subsequent_indent=f"{indent}{'':<11}",
            break_long_words=False,
            break_on_hyphens=False,
        )
        for label, text in rows
    )


class Progress:
    """Shows `status()` on stderr: in place on a terminal, and else as a line every ten seconds."""

    def __init__(self) -> None:
        self.status: Callable[[], str] = lambda: "starting"
        self._live = sys.stderr.isatty()
        self._done = threading.Event()
        self._lock = threading.RLock()
        self._thread = threading.Thread(target=self._loop, daemon=True)

    def __enter__(self) -> "Progress":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        self._write("")

    def say(self, line: str) -> None:
        self._write(printable(line) + "\n")

    def print(self, line: str) -> None:
        """To stdout."""
        with self._lock:
            self._write("")
            print(printable(line), flush=True)

    def _write(self, text: str) -> None:
        with self._lock:
            try:
                sys.stderr.write(("\r\x1b[K" if self._live else "") + text)
                sys.stderr.flush()
            except OSError:  # A full disk or a closed pipe must not end the search.
                pass

    def _loop(self) -> None:
        while not self._done.wait(0.25 if self._live else 10):
            line = self.status()
            self._write(line[: shutil.get_terminal_size().columns - 1] if self._live else line + "\n")
