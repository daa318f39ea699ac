"""What the parent and a supervisor agree on."""

import os
from pathlib import Path

START = b"+"
"""Has the supervisor fork a child. A line with further `XLA_FLAGS` follows it."""
STOP = b"-"
SCRATCH = "OPSUITE_SCRATCH"
"""The variable that names a folder which goes when the child does."""


def resident_bytes(pid: int) -> int:
    """0 where the system does not say."""
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except (OSError, IndexError):
        return 0
