"""The result of one conformance run."""

import dataclasses
from collections.abc import Mapping

from opsuite.program import records


@dataclasses.dataclass(frozen=True)
class Score:
    """How many cases came to each end."""

    pass_: int = 0
    wrong: int = 0
    error: int = 0
    crashed: int = 0
    """Or hung."""
    unsupported: int = 0
    skipped: int = 0
    """Or met a bug of opsuite's own."""

    @property
    def counts(self) -> tuple[int, ...]:
        return dataclasses.astuple(self)

    @property
    def cases(self) -> int:
        return sum(self.counts)

    @property
    def share(self) -> float:
        """Of all cases, so that refusing a case never raises it."""
        return self.pass_ / max(self.cases, 1)

    def to_json(self) -> records.Json:
        return records.encode(self, whole=True)


@dataclasses.dataclass(frozen=True)
class Missing:
    """Something that the backend refuses."""

    feature: str
    cases: int
    """The unsupported and skipped ones that have it, and nothing that is listed before it."""
    reason: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scorecard:
    profile: str
    """With its version."""
    of: int
    """The cases in the profile. A score over fewer is not comparable with others."""
    total: Score
    operators: Mapping[str, Score]
    dtypes: Mapping[str, Score]
    features: Mapping[str, Score]
    missing: tuple[Missing, ...] = ()

    def to_json(self) -> records.Json:
        return records.encode(self, whole=True)
