"""Runs variants of a failing case side by side, each once, within a budget of time."""

import math
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import AUTOTUNED, NO_AUTOTUNING
from opsuite.cases.domain import Domain
from opsuite.database.finding import Finding
from opsuite.program.records import changed
from opsuite.protocol.requests import Check, CompilerOptions, EditModule
from opsuite.protocol.target import Target
from opsuite.results.outcome import OUT_OF_TIME, Outcome
from opsuite.search.shrinking import simpler
from opsuite.workers.pool import WorkerPool

IsSame = Callable[[Case, Case, Outcome], bool]
"""Given a failing case, a variant of it and the variant's outcome: whether that is still the same fault."""


class Trials:
    def __init__(self, pool: WorkerPool, seconds: float, target: Target | None, domain: Domain | None = None):
        """`domain` has the variants that may be tried, and is by default the target's."""
        self.until = math.inf
        """On the monotonic clock. Nothing is tried later, however long the trials have waited for workers."""
        self.pool = pool
        self.target = target
        self.domain = domain or pool.domain_of(target)
        self.outcomes: dict[Case, Outcome] = {}
        self.patience = 1.0
        """Multiplies the default timeout."""
        self.seeds = 0
        self.without_autotuning = False
        """Whether each case is run `untuned`."""
        self.limit(seconds)

    @property
    def seconds_left(self) -> float:
        return max(0.0, min(self._deadline, self.until) - time.monotonic())

    def limit(self, seconds: float) -> None:
        """Sets the time that is left."""
        self._deadline = time.monotonic() + seconds

    def as_run(self, case: Case) -> Case:
        """The case that is run in its place, and so the one that its outcome belongs to."""
        return untuned(case) if self.without_autotuning else case

    def run_all(self, trials: Sequence[tuple[Case, CompilerOptions]]) -> list[Outcome]:
        """Those that the budget does not cover come back as skipped. Waiting for a worker does not count toward it."""
        waits: list[float] = []

        def run(trial: tuple[Case, CompilerOptions]) -> Outcome:
            case, options = trial
            if not (seconds := self.seconds_left):
                return OUT_OF_TIME
            # A case under way gets a little longer, or a short budget would judge none.
            limit = seconds + 5
            request = Check(
                self.as_run(case),
                target=self.target,
                options=options,
                seeds=self.seeds,
                patience=self.patience,
                limit=limit,
            )
            start = time.monotonic()
            return self.pool.check(request, lambda: waits.append(time.monotonic() - start))

        outcomes = self.pool.map(run, trials)
        if waits:
            self._deadline += statistics.mean(waits) * math.ceil(len(waits) / len(self.pool))
        return outcomes

    def each(self, cases: Iterable[Case], width: int | None = None) -> Iterator[tuple[Case, Outcome]]:
        """Outcomes in order, a batch at a time, until the time is up."""
        left = list(cases)
        while left:
            batch = [case for case in left if case not in self.outcomes][: width or len(self.pool)]
            if batch and left[0] is batch[0]:
                if not self.seconds_left:
                    return
                self.outcomes.update(zip(batch, self.run_all([(case, {}) for case in batch])))
            yield left[0], self.outcomes[left.pop(0)]

    def alone(self, case: Case, patience: float = 2) -> Outcome:
        """In a fresh process, whatever the budget."""
        return afresh(self.pool, self.as_run(case), self.target, patience)

    def reduce(self, case: Case, is_same: IsSame) -> tuple[Case, bool]:
        """The case once no single simplification shows its fault; and False where time ran out first."""
        if case.geometry.module:
            case, is_minimal = self._reduce_module(case, is_same)
            if not is_minimal:
                return case, False
        visited = {case}
        start = 0
        while True:
            candidates = [candidate for candidate in simpler(case, self.domain) if candidate not in visited]
            # Going on from the last success spares trying again at once what has just failed to help.
            start = min(start, len(candidates))
            order = candidates[start:] + candidates[:start]
            tried = 0
            for candidate, outcome in self.each(order):
                if outcome.failed and is_same(case, candidate, outcome):
                    start = candidates.index(candidate)
                    case = candidate
                    visited.add(case)
                    break
                tried += not outcome.out_of_time
            else:
                return case, tried == len(order)

    def _reduce_module(self, case: Case, is_same: IsSame) -> tuple[Case, bool]:
        """It goes through the edits until a whole round of them has not helped."""
        start = 0
        at_first = case
        while self.seconds_left:
            edits = self.pool.ask(EditModule(case, start, len(self.pool), target=self.target, limit=self.seconds_left))
            if not edits and case is at_first:
                return case, True
            if not edits:
                start = 0
                at_first = case
                continue
            start = edits[-1].number + 1
            numbers = {edit.case: edit.number for edit in edits if edit.case}
            for candidate, outcome in self.each(numbers):
                if outcome.failed and is_same(case, candidate, outcome):
                    start = numbers[candidate]
                    case = candidate
                    break
        return case, False


def untuned(case: Case) -> Case:
    """An eager case stays as it is, because it can have no options."""
    tuned = case.context.compiler_setting in AUTOTUNED
    contexts = changed(case.context, compiler_setting=NO_AUTOTUNING) if tuned else ()
    return next((other for context in contexts for other in changed(case, context=context)), case)


def afresh(pool: WorkerPool, case: Case, target: Target | None, patience: float = 2) -> Outcome:
    return pool.check(Check(case, target=target, fresh=True, patience=patience))


def rerun(pool: WorkerPool, finding: Finding, target: Target | None) -> Outcome:
    """Of the finding's own case, first on the data that it failed on: the first outcome that is no pass, if any."""
    request = Check(finding.case, target=target, data=finding.outcome.data, fresh=True, patience=2)
    for _ in range(finding.runs_needed):
        if not (outcome := pool.check(request)).passed:
            break
    return outcome
