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
    return _memory(pid)[0]


def private_bytes(pid: int) -> int:
    """Without the files that it maps, such as the libraries that a GPU's backend loads as it goes."""
    resident, shared = _memory(pid)
    return resident - shared


def _memory(pid: int) -> tuple[int, int]:
    """Resident and shared bytes, or 0 where the system does not say."""
    try:
        _, resident, shared, *_ = Path(f"/proc/{pid}/statm").read_text().split()
    except (OSError, ValueError):
        return 0, 0
    page = os.sysconf("SC_PAGE_SIZE")
    return int(resident) * page, int(shared) * page
