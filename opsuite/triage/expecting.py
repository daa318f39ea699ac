"""Holds the rules of an xfail file against a part of a program. Such a part has many steps besides the one at fault."""

import dataclasses

from opsuite.cases.case import Case
from opsuite.expected.xfail import ExpectedFailures
from opsuite.search.shrinking import without_trigger
from opsuite.triage.failure import Failure
from opsuite.triage.identity import stays_alike
from opsuite.triage.trials import Trials
from opsuite.workers.pool import WorkerPool

_SECONDS = 60.0


def unexpected(failure: Failure, xfail: ExpectedFailures, pool: WorkerPool) -> Failure | None:
    """What is left of it. A rule must match its smallest case, and what fails without the rule's trigger is left."""
    trials = Trials(pool, _SECONDS, failure.target, failure.domain(pool))
    for _ in xfail.rules:
        smallest, is_minimal = _reduced(failure, trials)
        rule = xfail.rule_for(smallest, trials.outcomes[smallest])
        if not (rule and is_minimal):
            break
        if not xfail.rule_for(failure.case, failure.outcome):  # It has not been counted yet.
            xfail.add(smallest, trials.outcomes[smallest])
        trials.limit(_SECONDS)
        cures = trials.each(without_trigger(failure.case, [rule.where], trials.domain))
        cured = next(((case, outcome) for case, outcome in cures if outcome.checked), None)
        if not cured or cured[1].passed:
            return None
        failure = dataclasses.replace(failure, case=cured[0], outcome=cured[1])
    return failure


def _reduced(failure: Failure, trials: Trials) -> tuple[Case, bool]:
    trials.outcomes[failure.case] = failure.outcome
    return trials.reduce(failure.case, lambda _, __, outcome: stays_alike(failure.outcome, outcome))
