"""Does for one stored finding what its session had no time for."""

import dataclasses
from collections.abc import Callable

from opsuite.database.finding import Finding
from opsuite.runner.pool import Pool
from opsuite.triage import examination
from opsuite.triage.ledger import Ledger
from opsuite.triage.matching import agrees, fenced_off
from opsuite.triage.trials import Trials


def complete(finding: Finding, pool: Pool, ledger: Ledger, seconds: float, warn: Callable[[str], None]) -> Finding:
    trials = Trials(pool, seconds)
    if not finding.has_symptom(outcome := trials.alone(finding.case)):
        warn(f"It does not fail in the same way here ({outcome.verdict}), so it is shown as it was stored.")
        return finding
    before = finding.case
    if finding.shrunk != "fully":
        conditions = finding.conditions
        fence = fenced_off(ledger.known(finding.target, None), finding.case, outcome)
        finding = examination.shrunk(dataclasses.replace(finding, outcome=outcome), trials, avoid=fence)
        # What a user accepted stays what is excused.
        finding = dataclasses.replace(finding, conditions=conditions) if finding.known and conditions else finding
        others = tuple(case for case in finding.others if not agrees(finding, case, finding.outcome))
        finding = ledger.store(dataclasses.replace(finding, others=others))
    if not finding.blame or finding.case != before:
        trials.limit(seconds)
        finding = ledger.store(examination.blamed(finding, trials))
    return pool.submit(lambda worker: examination.reported(finding, worker, ledger)).result()
