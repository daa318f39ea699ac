"""A GPU's autotuner picks a kernel by timing several, so under it one case may fail now and pass the next time.

Such chance passes would stop shrinking early, and put needless sizes into a condition. So a failure that also shows
without autotuning is examined without it, which is quicker too.
"""

import dataclasses

from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import AUTOTUNED, NO_AUTOTUNING
from opsuite.cases.condition import Condition
from opsuite.database.finding import Finding
from opsuite.results.outcome import Outcome
from opsuite.triage.identity import stays_alike
from opsuite.triage.trials import Trials, afresh, untuned

_TRIES = 4


def shows_untuned(finding: Finding, trials: Trials) -> bool:
    """Whether the backend autotunes, and the finding's case fails alike where it does not."""
    if trials.pool.info.environment.platform != "gpu":
        return False
    if finding.case.context.compiler_setting not in AUTOTUNED:
        return True
    case = untuned(finding.case)
    return case != finding.case and stays_alike(finding.outcome, trials.run_all([(case, {})])[0])


def retuned(finding: Finding, trials: Trials) -> Finding:
    """Of a finding that `trials` examined without autotuning. Its cases say so, unless autotuning changes nothing."""
    passing = finding.variation and finding.variation.nearest_pass
    as_run = dataclasses.replace(finding, case=untuned(finding.case))
    if finding.variation and passing:
        variation = dataclasses.replace(finding.variation, nearest_pass=untuned(passing))
        as_run = dataclasses.replace(as_run, variation=variation)
    if as_run.case == finding.case:
        return as_run
    # XLA remembers the autotuner's choice for as long as the process lives.
    cases = [case for case in (*[finding.case] * _TRIES, passing) if case]
    outcomes = trials.pool.map(lambda case: afresh(trials.pool, case, trials.target, 1), cases)
    tries = outcomes[:_TRIES]
    of_passing = outcomes[_TRIES:]
    if all(_is_repeat(finding.outcome, outcome) for outcome in tries):
        return finding if all(each.passed for each in of_passing) else dataclasses.replace(as_run, case=finding.case)
    if all(outcome.passed for outcome in tries) and not _was_autotuned(finding.original):
        rules = _needing_setting(finding.rules)
        conditions = _needing_setting(finding.conditions)
        return dataclasses.replace(as_run, rules=rules, conditions=conditions)
    return as_run


def _is_repeat(first: Outcome, again: Outcome) -> bool:
    same_values = not (first.mismatch and again.mismatch) or first.mismatch.digest == again.mismatch.digest
    return stays_alike(first, again) and same_values


def _was_autotuned(case: Case | None) -> bool:
    return case is not None and case.context.compiler_setting in AUTOTUNED


def _needing_setting(conditions: tuple[Condition, ...]) -> tuple[Condition, ...]:
    return tuple(Condition({**condition.needs, f"setting_{NO_AUTOTUNING}": True}) for condition in conditions)
