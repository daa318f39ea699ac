"""One axis of a tiled expand."""

import dataclasses

from opsuite.errors import at_least
from opsuite.program.edits import SIZE


@dataclasses.dataclass(frozen=True, kw_only=True)
class Axis:
    """One axis of the output, cut into views, and each view into tiles. Neither need divide what it cuts."""

    size: int = dataclasses.field(default=1, metadata=SIZE)
    expanded: bool = False
    """Whether the input has size 1 here."""
    view: int = dataclasses.field(default=1, metadata=SIZE)
    tile: int = dataclasses.field(default=1, metadata=SIZE)

    def __post_init__(self) -> None:
        at_least(1, size=self.size, view=self.view, tile=self.tile)
        if self.size == 1:
            object.__setattr__(self, "expanded", False)

    @property
    def views(self) -> int:
        return -(-self.size // self.view)

    @property
    def used_tile(self) -> int:
        return min(self.tile, self.view)

    @property
    def tiles(self) -> int:
        """How many tiles of a view can hold valid elements."""
        return -(-min(self.view, self.size) // self.used_tile)

    @property
    def tiled_view(self) -> int:
        """The room that a view and all its tiles take."""
        return max(self.view, self.tiles * self.used_tile)

    @property
    def overread(self) -> int:
        """How far the last tile reaches past the input."""
        return 0 if self.expanded else (self.views - 1) * self.view + self.tiles * self.used_tile - self.size
