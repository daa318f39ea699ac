"""Why two runs differ."""

import dataclasses
from typing import Literal

from opsuite.results.environment import Environment


@dataclasses.dataclass(frozen=True, kw_only=True)
class SideReport:
    name: str
    """What tells it from the other side, such as `eager` or `jax 0.10.2`."""
    environment: Environment
    verdict: str
    """Of the side by itself."""
    summary: str = ""
    error: float | None = None
    """Its distance from its own exact result, as a share of that result's size."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Difference:
    verdict: Literal["same", "rounding", "differs"] | None
    """None where it could not be judged."""
    summary: str
    place: str | None = None
    """Where the two part, in the second side's code unless the first is at fault."""
    size: float | None = None
    """Of the difference in the result that differs most, as a share of that result's size."""
    closer: str | None = None
    """The name of the side that is nearer to the exact result."""
    notes: tuple[str, ...] = ()
    sides: tuple[SideReport, ...] = ()
