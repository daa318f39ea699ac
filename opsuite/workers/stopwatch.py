"""Times a process, and leaves out the time for which the machine starved it."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

# A stage that ends sooner is not worth looking into.
_BRIEF_SECONDS = 0.5
# A thread in one of these states wants a processor, waits for memory or a disk, or has been stopped.
_HELD_UP = "RDTt"
# A driver that hangs leaves its thread in such a state for good, so this share of the time always counts.
_LEAST_SHARE = 0.05


class Stopwatch:
    """A process that sleeps or spins is charged all the time. One that is held up is charged what it got to use."""

    def __init__(self, pid: int):
        self._pid = pid
        self._seconds = 0.0
        self._last = time.monotonic()
        self._used: float | None = None

    def seconds(self) -> float:
        """It must be asked several times a second."""
        now = time.monotonic()
        elapsed = now - self._last
        self._last = now
        # After a longer gap this process was frozen too, as on a machine that was suspended.
        elapsed = min(elapsed, _BRIEF_SECONDS)
        if self._seconds >= _BRIEF_SECONDS:
            elapsed = self._charged(elapsed)
        self._seconds += elapsed
        return self._seconds

    def _charged(self, elapsed: float) -> float:
        threads = list(_threads(self._pid))
        before = self._used
        self._used = sum(used for _, used in threads)
        if before is None or not any(state in _HELD_UP for state, _ in threads):
            return elapsed
        return min(elapsed, max(self._used - before, _LEAST_SHARE * elapsed))


def _threads(pid: int) -> Iterator[tuple[str, float]]:
    """The state and the processor time of each, those of descendants included. None where the system does not say."""
    with contextlib.suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):  # It has just ended.
                fields = (thread / "stat").read_text().rpartition(")")[2].split()
                yield fields[0], (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
                for child in (thread / "children").read_text().split():
                    yield from _threads(int(child))
