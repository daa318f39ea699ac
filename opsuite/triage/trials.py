"""Runs variants of a failing case side by side, each once, within a budget of time."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.runner.outcome import OUT_OF_TIME, Outcome
from opsuite.runner.pool import Pool
from opsuite.runner.worker import Worker


class Trials:
    """With `plain`, cases run on `jax.lax` and not on the target."""

    def __init__(self, pool: Pool, seconds: float, plain: bool = False):
        self.pool, self.plain = pool, plain
        self.outcomes: dict[Case, Outcome] = {}
        self.patience = 1.0
        """Multiplies the default timeout."""
        self._deadline = time.monotonic() + seconds

    @property
    def domain(self) -> Domain:
        return Domain(devices=self.pool.domain.devices) if self.plain else self.pool.domain

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def limit(self, seconds: float) -> None:
        """Sets the time that is left."""
        self._deadline = time.monotonic() + seconds

    def run_all(self, requests: Sequence[tuple[Case, dict[str, Any]]]) -> list[Outcome]:
        """Those that the budget does not cover come back as skipped."""

        def run(worker: Worker, request: tuple[Case, dict[str, Any]]) -> Outcome:
            if not self.seconds_left:
                return OUT_OF_TIME
            # A case under way gets a little longer, or a short budget would judge none.
            return worker.run(
                request[0], patience=self.patience, limit=self.seconds_left + 5, plain=self.plain, **request[1]
            )

        return self.pool.map(run, requests)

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

        def run(worker: Worker) -> Outcome:
            worker.freshen()
            return worker.run(case, patience=patience, plain=self.plain)

        return self.pool.submit(run).result()
