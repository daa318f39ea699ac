"""Runs variants of a failing case side by side, each once, within a budget of time."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import AUTOTUNED, NO_AUTOTUNING
from opsuite.cases.domain import Domain
from opsuite.database.finding import Finding
from opsuite.program.records import changed
from opsuite.protocol.requests import Request
from opsuite.results.outcome import OUT_OF_TIME, Outcome
from opsuite.search.shrinking import simpler
from opsuite.workers.pool import Pool
from opsuite.workers.worker import Worker

IsSame = Callable[[Case, Case, Outcome], bool]
"""Given a failing case, a variant of it and the variant's outcome: whether that is still the same fault."""


class Trials:
    """With `without_target`, cases run on `jax.lax` and not on the target."""

    def __init__(self, pool: Pool, seconds: float, without_target: bool = False):
        self.pool, self.without_target = pool, without_target
        self.outcomes: dict[Case, Outcome] = {}
        self.timeout_factor = 1.0
        """Multiplies the default timeout."""
        self.seeds = 0
        self.without_autotuning = False
        """Whether each case is run `untuned`."""
        self.limit(seconds)

    @property
    def domain(self) -> Domain:
        if self.without_target and self.pool.settings.target:
            return Domain(devices=self.pool.domain.devices)
        return self.pool.domain

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def limit(self, seconds: float) -> None:
        """Sets the time that is left."""
        self._deadline = time.monotonic() + seconds

    def as_run(self, case: Case) -> Case:
        """The case that is run in its place, and so the one that its outcome belongs to."""
        return untuned(case) if self.without_autotuning else case

    def run_all(self, requests: Sequence[Request]) -> list[Outcome]:
        """Those that the budget does not cover come back as skipped."""

        def run(worker: Worker, request: Request) -> Outcome:
            if not self.seconds_left:
                return OUT_OF_TIME
            # A case under way gets a little longer, or a short budget would judge none.
            how: dict[str, Any] = {
                "options": request.options,
                "without_target": self.without_target,
                "seeds": self.seeds,
            }
            case = self.as_run(request.case)
            return worker.run(case, timeout_factor=self.timeout_factor, limit=self.seconds_left + 5, **how)

        return self.pool.map(run, requests)

    def each(self, cases: Iterable[Case], width: int | None = None) -> Iterator[tuple[Case, Outcome]]:
        """Outcomes in order, a batch at a time, until the time is up."""
        left = list(cases)
        while left:
            batch = [case for case in left if case not in self.outcomes][: width or len(self.pool)]
            if batch and left[0] is batch[0]:
                if not self.seconds_left:
                    return
                self.outcomes.update(zip(batch, self.run_all(list(map(Request, batch)))))
            yield left[0], self.outcomes[left.pop(0)]

    def alone(self, case: Case, timeout_factor: float = 2) -> Outcome:
        """In a fresh process, whatever the budget."""
        case = self.as_run(case)
        return self.pool.submit(lambda worker: afresh(worker, case, timeout_factor, self.without_target)).result()

    def reduce(self, case: Case, is_same: IsSame) -> tuple[Case, bool]:
        """The case once no single simplification shows its fault; and False where time ran out first."""
        visited, start = {case}, 0
        while True:
            candidates = [candidate for candidate in simpler(case, self.domain) if candidate not in visited]
            # Going on from the last success spares trying again at once what has just failed to help.
            start = min(start, len(candidates))
            order, tried = candidates[start:] + candidates[:start], 0
            for candidate, outcome in self.each(order):
                if outcome.failed and is_same(case, candidate, outcome):
                    start, case = candidates.index(candidate), candidate
                    visited.add(case)
                    break
                tried += not outcome.out_of_time
            else:
                return case, tried == len(order)


def untuned(case: Case) -> Case:
    """An eager case stays as it is, because it can have no options."""
    tuned = case.context.compiler_setting in AUTOTUNED
    contexts = changed(case.context, compiler_setting=NO_AUTOTUNING) if tuned else ()
    return next((other for context in contexts for other in changed(case, context=context)), case)


def afresh(worker: Worker, case: Case, timeout_factor: float = 2, without_target: bool = False) -> Outcome:
    worker.freshen()
    return worker.run(case, timeout_factor=timeout_factor, without_target=without_target)


def rerun(worker: Worker, finding: Finding) -> Outcome:
    """Of the finding's own case: the first outcome that is no pass, if any."""
    for _ in range(finding.runs_needed):
        if not (outcome := afresh(worker, finding.case)).passed:
            break
    return outcome
