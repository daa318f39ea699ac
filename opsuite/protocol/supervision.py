"""What the parent and a supervisor agree on."""

import dataclasses
import os
from pathlib import Path

from opsuite.protocol.settings import Settings

START = b"+"
"""Has the supervisor fork a child. A line with further `XLA_FLAGS` follows it."""
STOP = b"-"
SCRATCH = "OPSUITE_SCRATCH"
"""The variable that names a folder which goes when the child does."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Launch:
    """A supervisor's one argument, as JSON. `path` and `package` are read before opsuite can be imported."""

    settings: Settings
    lane: int
    pipes: tuple[int, int, int]
    """Its ends of the pipes for control, requests and replies."""
    memory: float
    """The bytes that a child may use."""
    path: tuple[str, ...] | None
    """Its `sys.path`. None for another interpreter, which keeps its own."""
    package: str
    """The `__init__.py` of the parent's copy of opsuite."""


def resident_bytes(pid: int) -> int:
    """0 where the system does not say."""
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except (OSError, IndexError):
        return 0
