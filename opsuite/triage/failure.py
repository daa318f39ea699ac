"""A failing case on its way to becoming part of a finding."""

import dataclasses

from opsuite.cases.case import Case
from opsuite.database.finding import Finding
from opsuite.runner.outcome import Outcome
from opsuite.runner.settings import Settings

Kind = tuple[str | None, ...]


@dataclasses.dataclass(frozen=True)
class Failure:
    case: Case
    outcome: Outcome
    seconds: float = 0.0
    """Into the search."""
    before: tuple[Case, ...] = ()
    beside: tuple[Case, ...] = ()
    plain: bool = False
    """Whether it was shown to be JAX's own although a target is under test."""
    confirmed: bool = False
    like: Finding | None = None
    """The catalogue's fault that accounts for it."""
    matched: object = None
    """What was on record when it was last matched."""

    def target(self, settings: Settings) -> str | None:
        return None if self.plain else settings.target_label

    def finding(self, settings: Settings) -> Finding:
        return Finding.first_seen(self.case, self.outcome, settings.backend_label, self.target(settings))

    def kind(self, settings: Settings) -> Kind:
        return _kind(self.case, self.outcome, self.target(settings))


def kind_of(finding: Finding) -> Kind:
    return _kind(finding.case, finding.outcome, finding.target)


def _kind(case: Case, outcome: Outcome, target: str | None) -> Kind:
    """All that tells two failures apart before they are examined."""
    return outcome.verdict, outcome.symptom, None if outcome.specific else case.op, target
