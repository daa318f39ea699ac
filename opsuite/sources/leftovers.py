"""The cases that a run filed under a finding unexamined. They share only its symptom, and may be other faults."""

import dataclasses

from opsuite.cases.case import Case
from opsuite.database.finding import Finding
from opsuite.engine.engine import Engine
from opsuite.errors import CannotRun
from opsuite.results.outcome import Outcome
from opsuite.sources.cases import Cases, Given
from opsuite.triage.bug_report import title
from opsuite.triage.ledger import Ledger
from opsuite.workers.pool import WorkerPool


def without_others(finding: Finding, pool: WorkerPool, ledger: Ledger, shrink_seconds: float) -> Finding:
    """Hands its other cases to triage. One that does not fail here stays, so that a replay still runs it."""
    if not (finding.examined and finding.others):
        return finding
    ledger.refresh()
    failed: set[Case] = set()

    def note(case: Case, outcome: Outcome) -> None:
        if outcome.failed:
            failed.add(case)

    def announce(other: Finding) -> None:
        if other.id != finding.id:
            state = "the known fault" if ledger.is_known(other) else "another finding,"
            ledger.warn(f"A further case with its symptom is {state} {other.id}: {title(other)}")

    engine = Engine(pool, ledger, shrink_seconds)
    engine.on_verdict = note
    engine.triage.announce = announce
    summary = engine.run(Cases(map(Given, finding.others)))
    if problems := (*summary.bad_input, *summary.hindrances):
        raise CannotRun(problems[0])
    latest = ledger.adopted(finding)
    return ledger.store(dataclasses.replace(latest, others=tuple(x for x in latest.others if x not in failed)))
