"""What sessions leave behind besides findings. Each record is a file of its own, which is never changed."""

import dataclasses
import datetime
from collections.abc import Mapping

from opsuite.cases.case import Case
from opsuite.database.finding import version
from opsuite.database.migration import FORMAT
from opsuite.program import records
from opsuite.results.accuracy import Measured
from opsuite.results.environment import Environment
from opsuite.results.inspection import Profile
from opsuite.results.scorecard import Scorecard


@dataclasses.dataclass(frozen=True, kw_only=True)
class Dated:
    time: str = ""
    environment: Environment

    def __post_init__(self) -> None:
        version(self.environment.jax)
        object.__setattr__(self, "time", self.time or datetime.datetime.now(datetime.UTC).isoformat())

    def to_json(self) -> records.Json:
        return {"format": FORMAT, **records.encode(self)}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sighting(Dated):
    """One time that a finding was seen, or seen to pass."""

    verdict: str
    count: int
    cases: tuple[Case, ...] = ()
    """Some of those that showed it. They must pass too before it counts as fixed."""


@dataclasses.dataclass(frozen=True)
class Reach:
    """How much of the corners, or of their pairs, a session checked."""

    total: int
    checked: int
    unsupported: tuple[str, ...] = ()
    never_reached: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Checked:
    verdicts: Mapping[str, Mapping[str, Mapping[str, int]]]
    """By operator and dtype."""
    corners: Reach | None = None
    pairs: Reach | None = None
    """Only drawn cases have these two."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Run(Dated):
    coverage: Checked
    scorecard: Scorecard | None = None
    accuracy: tuple[Measured, ...] = ()
    profiles: tuple[Profile, ...] = ()
