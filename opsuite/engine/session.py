"""Runs cases on every lane. Once failures wait that no fault on record accounts for, the clock stops for them."""

import collections
import concurrent.futures
import math
import threading
import time
from collections.abc import Callable, Iterator

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.database.finding import Finding, Flaky
from opsuite.engine.counts import Counts, Summary
from opsuite.errors import CannotRun, InputError
from opsuite.expected.baseline import Baseline
from opsuite.expected.xfail import ExpectedFailures
from opsuite.results.outcome import OUT_OF_MEMORY, OVER_BUDGET, Outcome
from opsuite.search.steering import Steering
from opsuite.triage.identity import Failure
from opsuite.triage.ledger import Ledger
from opsuite.triage.triage import Triage, portable
from opsuite.workers.pool import Pool
from opsuite.workers.worker import Cancelled, Worker

# Early rounds are short, so that a common fault is soon known and steered away from.
_FIRST_ROUND, _LONGEST_ROUND = 10.0, 120.0
_HISTORY = 8
# Of the usual timeout: still many times what a case takes once it is cured.
_KNOWN_HANG_TIMEOUT_FACTOR = 0.3


class Session:
    def __init__(
        self,
        pool: Pool,
        ledger: Ledger,
        shrink_seconds: float,
        started: float | None = None,
        steering: Steering | None = None,
        announce: Callable[[Finding], None] = lambda _: None,
        on_verdict: Callable[[Case, Outcome], None] = lambda *_: None,
        baseline: Baseline | None = None,
        expected: ExpectedFailures | None = None,
        memory_budget: float = 0,
    ):
        """A failure that `baseline` or `expected` foresees is counted, and not examined.

        A case that takes its worker past `memory_budget` bytes is skipped.
        """
        self._memory_budget = memory_budget
        self._expected = expected or ExpectedFailures()
        self.pool, self.ledger, self.counts = pool, ledger, Counts()
        self.triage = Triage(pool, ledger, shrink_seconds, announce)
        self.searching, self.interrupted = True, False
        self.stopped_by: CannotRun | InputError | None = None
        self._steering, self._on_verdict, self._baseline = steering, on_verdict, baseline
        self.started_cases = 0
        self._started, self._paused, self._pause_start = started or time.monotonic(), 0.0, 0.0
        self._lock = threading.Lock()
        self._in_flight: dict[Worker, Case] = {}
        self._history: dict[Worker, collections.deque[Case]] = collections.defaultdict(
            lambda: collections.deque(maxlen=_HISTORY)
        )
        self._crowded_out: list[Case] = []
        self._timed_out: list[tuple[Case, Outcome]] = []
        self._exhausted = False

    @property
    def seconds(self) -> float:
        """The search's wall time so far."""
        return (time.monotonic() if self.searching else self._pause_start) - self._started - self._paused

    def interrupt(self) -> None:
        """From a signal handler or another thread. What was found is kept."""
        self.interrupted = True
        self.pool.cancel()

    def run(self, cases: Iterator[Case], seconds: float | None = None) -> None:
        limit, length = math.inf if seconds is None else seconds, _FIRST_ROUND
        try:
            while True:
                self._round(cases, self.seconds + length, limit)
                self._pause()
                self.triage.settle()
                self._count_timeouts()
                if self._exhausted or self.seconds >= limit or self.interrupted:
                    break
                self._paused, self.searching = self._paused + time.monotonic() - self._pause_start, True
                length = min(2 * length, _LONGEST_ROUND)
        except Cancelled:
            pass
        except (CannotRun, InputError) as error:
            self.stopped_by = error
        finally:
            self._pause()
            self.triage.set_aside()
            self._count_timeouts()

    def _count_timeouts(self) -> None:
        """A case that ran out of time has its verdict only after triage, since it may have passed alone."""
        for case, outcome in self._timed_out:
            self._count(case, self.triage.merely_slow.get(portable(case), outcome))
        self._timed_out = []

    def _count(self, case: Case, outcome: Outcome) -> None:
        self.counts.add(case, outcome)
        self._on_verdict(case, outcome)

    def _pause(self) -> None:
        if self.searching:
            self._pause_start, self.searching = time.monotonic(), False

    def _round(self, cases: Iterator[Case], end: float, limit: float) -> None:
        def lane(worker: Worker) -> None:
            # A session always tries one case, however long the backend took to start.
            while (self.seconds < limit or not self.started_cases) and not (
                self.seconds >= end and self.triage.pending
            ):
                with self._lock:
                    case = None if self._exhausted else next(cases, None)
                    self._exhausted = case is None
                    self.started_cases += case is not None
                if case is None:
                    return
                self._run(worker, case, alone=len(self.pool) == 1)

        lanes = [self.pool.submit(lane) for _ in range(len(self.pool))]
        done, _ = concurrent.futures.wait(lanes, return_when=concurrent.futures.FIRST_EXCEPTION)
        if any(lane.exception() for lane in done):
            self.pool.cancel()
            concurrent.futures.wait(lanes)
        for finished in (*done, *lanes):
            finished.result()
        while self._crowded_out:
            for worker in self.pool.workers:
                worker.renew()
            self._run(self.pool.workers[0], self._crowded_out.pop(), alone=True)

    def _expects(self, case: Case, verdict: str) -> bool:
        return bool(self._baseline and self._baseline.expects(case, verdict))

    def _run(self, worker: Worker, case: Case, alone: bool) -> None:
        self._in_flight[worker] = case
        may_hang = self._expects(case, "hang") or self._expected.expects(case, "hang") or self.triage.may_hang(case)
        factor = _KNOWN_HANG_TIMEOUT_FACTOR if may_hang else 1
        for _ in range(2):  # Earlier cases may have left most of that memory behind. The second try has a new process.
            outcome = worker.run(case, timeout_factor=factor, budget=self._memory_budget)
            if outcome != OVER_BUDGET:
                break
        else:
            self.ledger.warn(f"Skipped for its use of memory: {case.name}")
        with self._lock:
            del self._in_flight[worker]
            if outcome.symptom == OUT_OF_MEMORY and outcome.verdict == "skipped" and not alone:
                self._crowded_out.append(case)
                return
            if outcome.verdict == "hang":
                self._timed_out.append((case, outcome))
            else:
                self._count(case, outcome)
            around = Flaky(tuple(self._history[worker]), tuple(self._in_flight.copy().values()))
            self._history[worker].append(case)
        if outcome.failed and not (self._expects(case, outcome.verdict) or self._expected.rule_for(case, outcome)):
            failure = Failure(case, outcome, self.pool.settings.target_label)
            self.triage.note(worker, failure, self.seconds, around)
        if self._steering:
            with self._lock:
                self._steering.watch(self.ledger.rules_seen)
                self._steering.add(case, outcome)

    def summary(self, domain: Domain | None) -> Summary:
        return self.counts.summary(self.ledger.environment, self.seconds, domain, self.interrupted)
