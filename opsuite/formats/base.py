"""What readers take and give."""

import dataclasses
from typing import Literal

from opsuite.cases.case import Case


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user says of a source. Dtypes, layouts and directions supply what a file leaves open."""

    format: str | None = None
    dtypes: tuple[str, ...] = ()
    layout: str | None = None
    directions: tuple[str, ...] = ()
    tiers: tuple[str, ...] = ()
    strict: bool = False


@dataclasses.dataclass(frozen=True)
class Note:
    """Something in a source that gave no case, or not quite the case that it states."""

    kind: Literal["warning", "left out", "simplified"]
    reason: str
    """Notes with one reason are counted together, so only a warning's names the values at fault."""
    where: str = ""
    """`file:line`."""
    count: int = 1


Entry = Case | Note
