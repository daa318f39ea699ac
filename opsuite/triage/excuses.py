"""Whether a failure is wholly a known fault."""

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.database.finding import Finding
from opsuite.runner.outcome import Outcome
from opsuite.runner.worker import Worker
from opsuite.triage.ledger import Ledger
from opsuite.triage.matching import agrees, is_jax_own, match


def excuse(worker: Worker, case: Case, outcome: Outcome, ledger: Ledger) -> Finding | None:
    """The known fault that accounts for the failure, if one does. JAX's never excuse a target's own."""
    for target in dict.fromkeys([worker.settings.target_label, None]):
        known = ledger.known(target)
        if not any(agrees(finding, case, outcome) for finding in known):
            continue
        plain = target != worker.settings.target_label
        if plain and not (outcome.specific or is_jax_own(worker, case, outcome)):
            continue
        domain = Domain.from_json({} if plain else worker.info()["domain"])
        # The rest of the case runs on the target, so that a fault of its own still shows.
        result = match(case, outcome, known, domain, worker.run)
        if not result.rest:
            return result.findings[-1]
    return None
