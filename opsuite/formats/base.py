"""What readers take and give."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol, TypeAlias

if TYPE_CHECKING:  # The command line's parser needs this module, and must not wait for NumPy.
    from opsuite.cases.case import Case

DIRECTIONS = FORWARD, BACKWARD_DATA, BACKWARD_WEIGHT = "forward", "backward-data", "backward-weight"
LAYOUTS = "NCHW", "NHWC", "GNHWC"
"""Each stands for its 1-D and 3-D forms too."""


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


Entry: TypeAlias = "Case | Note"


class Reader(Protocol):
    """A module that reads one format."""

    def recognise(self, path: Path, text: str) -> bool:
        """Whether the file is in this format. `text` is its start, and empty for a folder."""

    def read(self, path: Path, options: ReadOptions) -> Iterator[Entry]:
        """The file's cases, and a note for whatever gave none. Raises `InputError` if it cannot go on."""
