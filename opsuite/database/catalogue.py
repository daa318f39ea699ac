"""The faults of JAX and XLA that ship with opsuite, in the format of any other database."""

import functools
import os
from pathlib import Path

from opsuite.database.finding import Finding
from opsuite.database.store import Database

FOLDER = Path(__file__).parent / "known"


@functools.cache
def _shipped() -> tuple[Finding, ...]:
    return tuple(Database(FOLDER).findings())


def catalogue() -> tuple[Finding, ...]:
    """Empty where `OPSUITE_NO_CATALOGUE` is set."""
    return () if os.environ.get("OPSUITE_NO_CATALOGUE", "") not in ("", "0") else _shipped()
