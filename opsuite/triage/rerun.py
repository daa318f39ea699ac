"""Runs a stored finding's case again."""

from opsuite.database.finding import Finding
from opsuite.runner.outcome import Outcome
from opsuite.runner.worker import Worker


def rerun(worker: Worker, finding: Finding) -> Outcome:
    """The first outcome that is no pass, if any. Each run has a fresh process."""
    for _ in range(finding.runs_needed):
        worker.freshen()
        if not (outcome := worker.run(finding.case, patience=2)).passed:
            break
    return outcome
