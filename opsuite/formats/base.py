"""What readers take and give."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol, TypeAlias

from opsuite.errors import InputError

if TYPE_CHECKING:  # The command line's parser needs this module, and must not wait for NumPy.
    from opsuite.cases.case import Case

DIRECTIONS = FORWARD, BACKWARD_DATA, BACKWARD_WEIGHT = "forward", "backward-data", "backward-weight"
LAYOUTS = "NCHW", "NHWC", "GNHWC"
"""Each stands for its 1-D and 3-D forms too."""
USERS_CASES: set["Case"] = set()
"""Those that this process has read from a user's files or functions. The catalogue excuses no failure in them."""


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

    kind: Literal["warning", "left out", "simplified", "passed over", "caveat"]
    """What is passed over describes no operation, such as a log's other lines. A caveat is said once, uncounted."""
    reason: str
    """Notes with one reason are counted together, so only a warning's names the values at fault."""
    where: str = ""
    """`file:line`."""
    count: int = 1
    name: str = ""
    """Which operation, function or option, where one reason holds for many."""

    def at(self, where: str) -> "Note":
        """The note at `where`, unless it has a place of its own."""
        return self if self.where else Note(self.kind, self.reason, where, self.count, self.name)


def named(name: str, reason: str) -> str:
    return f"{name}: {reason}" if name else reason


ONLY_OPERATORS = Note(
    "caveat", "only single operators are checked, each alone, and not the program that they come from"
)

Entry: TypeAlias = "Case | Note"


class NoCases(InputError):
    """A file that is empty, binary or in no known format. Among other sources it does not end the run."""


class FileReader(Protocol):
    """A module that reads a file which is all in one format. For a line among others, see `logs.LineReader`."""

    def recognise(self, path: Path, text: str) -> bool:
        """Whether the file is in this format. `text` is its start."""

    def read(self, path: Path, options: ReadOptions) -> Iterator[Entry]:
        """The file's cases, and a note for whatever gave none. Raises `InputError` if it cannot go on."""
