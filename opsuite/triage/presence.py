"""Whether a fault of the catalogue is there on another backend, target or JAX."""

import dataclasses
from typing import Literal

from opsuite.database.finding import Finding
from opsuite.results.outcome import Outcome
from opsuite.triage.identity import reproduces
from opsuite.triage.trials import rerun
from opsuite.workers.worker import Worker


@dataclasses.dataclass(frozen=True)
class Presence:
    entry: Finding
    status: Literal["has", "lacks", "fails otherwise", "cannot run"]
    outcome: Outcome

    @property
    def detail(self) -> str:
        if self.status in ("has", "lacks"):
            return self.entry.known.note if self.entry.known else ""
        return f"{self.outcome.verdict}: {self.outcome.summary}"


def presence(worker: Worker, entry: Finding) -> Presence:
    """Only its smallest case is run, in a fresh process."""
    outcome = rerun(worker, entry)
    if outcome.failed:
        return Presence(entry, "has" if reproduces(entry, outcome) else "fails otherwise", outcome)
    return Presence(entry, "lacks" if outcome.passed else "cannot run", outcome)
