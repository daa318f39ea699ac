"""Shrinks a case until no single simplification still fails in the same way."""

import dataclasses
from collections.abc import Callable

from opsuite.cases.case import Case
from opsuite.runner.outcome import Outcome
from opsuite.triage.neighbourhood import simpler
from opsuite.triage.trials import Trials


@dataclasses.dataclass(frozen=True)
class Reduction:
    case: Case
    outcome: Outcome
    minimal: bool
    """False where time ran out first."""


def reduce(case: Case, outcome: Outcome, trials: Trials, avoid: Callable[[Case], bool] = lambda _: False) -> Reduction:
    visited, start, first = {case}, 0, outcome
    trials.outcomes[case] = outcome
    while True:
        candidates = [
            candidate for candidate in simpler(case, trials.domain) if candidate not in visited and not avoid(candidate)
        ]
        # Going on from the last success spares trying again at once what has just failed to help.
        start = min(start, len(candidates))
        order, tried = candidates[start:] + candidates[:start], 0
        for candidate, result in trials.each(order):
            if result.fails_like(first):
                start = candidates.index(candidate)
                case, outcome = candidate, result
                visited.add(case)
                break
            tried += not result.out_of_time
        else:
            return Reduction(case, outcome, tried == len(order))
