"""Takes the cases of any source through the workers, the expectations and triage, to a summary."""

import abc
import concurrent.futures
import dataclasses
import functools
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from opsuite.cases.case import Case
from opsuite.database.finding import Finding
from opsuite.engine.counts import Counts
from opsuite.engine.summary import Seen, Summary
from opsuite.errors import CannotRun, InputError
from opsuite.expected.baseline import Baseline
from opsuite.expected.xfail import ExpectedFailures
from opsuite.protocol.requests import Check
from opsuite.results.outcome import Outcome
from opsuite.triage.expecting import unexpected
from opsuite.triage.failure import Failure
from opsuite.triage.ledger import Ledger
from opsuite.triage.triage import Ticket, Triage
from opsuite.workers.pool import WorkerPool
from opsuite.workers.worker import Cancelled

T = TypeVar("T")
# Of the usual timeout: still many times what a case takes once it is cured.
_PATIENCE_WITH_A_KNOWN_HANG = 0.3
_POLL_SECONDS = 0.1
# A run that is killed loses at most so many seconds of sightings.
_SAVING_SECONDS = 120.0
# Of a source's time. Cases under way and the examination of failures may take a little more, and are then cut short.
_WITH_OVERTIME = 1.1
# However late the backend has started, the first case gets so long.
_SECONDS_OF_THE_FIRST = 8.0
# From here on, the source waits while there are failures to examine.
_LAST_STRETCH = 0.75


class Source(abc.ABC, Generic[T]):
    """Things to check, such as cases, programs or findings."""

    noun = "case"
    total: int | None = None
    """How many there are, where that is known."""
    seconds: float = math.inf
    """No item is started later than this, and the whole run ends within a fifth more."""
    doing = ""
    """For the progress line."""
    covers = True
    """Whether the database keeps what the run covered."""
    say: Callable[[str], None] = staticmethod(lambda _: None)
    """Prints a line of the result while the run goes on."""

    @abc.abstractmethod
    def items(self, engine: "Engine") -> Iterator[T]:
        """Raises at once if there is nothing to run."""

    @abc.abstractmethod
    def check(self, engine: "Engine", item: T) -> None:
        """From as many threads as there are workers."""

    @abc.abstractmethod
    def completed(self, engine: "Engine", summary: Summary) -> Summary:
        """The summary with what only this source knows."""


class Engine:
    def __init__(
        self,
        pool: WorkerPool,
        ledger: Ledger,
        shrink_seconds: float,
        xfail: ExpectedFailures | None = None,
        baseline: Baseline | None = None,
        *,
        started: float | None = None,
        stores_known: bool = True,
    ):
        """A failure that `xfail` or `baseline` foresees is counted, and not examined."""
        self.pool = pool
        self.ledger = ledger
        self.xfail = xfail
        self.triage = Triage(pool, ledger, shrink_seconds, stores_known)
        self.counts = Counts()
        self.on_verdict: Callable[[Case, Outcome], None] = lambda *_: None
        self.taken = 0
        """How many of the source's items have been started."""
        self.interrupted = False
        self._info = pool.info
        self._baseline = baseline
        self._started = started or time.monotonic()
        self._ended: float | None = None
        self._saved = self._started
        self._stopped_by: CannotRun | InputError | None = None
        self._counting = threading.Lock()
        self._taking = threading.Lock()

    @property
    def seconds(self) -> float:
        """Up to the end of the source's last item. Failures may be examined for longer."""
        return (self._ended or time.monotonic()) - self._started

    @property
    def searching(self) -> bool:
        return self._ended is None

    def interrupt(self) -> None:
        """From a signal handler or another thread. What was found is kept."""
        self.interrupted = True
        self.pool.cancel()

    def run(self, source: Source[Any]) -> Summary:
        """Failures are examined while the source goes on. Those that its time does not cover are stored as they are."""
        self.triage.until = self._started + _WITH_OVERTIME * source.seconds
        lane = functools.partial(self._lane, source, source.items(self))
        first_until = time.monotonic() + _SECONDS_OF_THE_FIRST
        with concurrent.futures.ThreadPoolExecutor(len(self.pool) + 1) as threads:
            examiner = threads.submit(self._guarded, self._examine_meanwhile)
            lanes = [threads.submit(self._guarded, lane) for _ in range(len(self.pool))]
            try:
                self._wait_for(lanes, first_until)
                self._ended = time.monotonic()
                self._wait_for([examiner], first_until)
            except BaseException:  # Ctrl-C where nobody handles it, or a test runner's timeout.
                self.interrupt()
                raise
            finally:
                self._ended = self._ended or time.monotonic()
                threads.shutdown()
                self.triage.set_aside()
        for thread in (*lanes, examiner):
            thread.result()
        return source.completed(self, self.summary())

    def check(self, request: Check, is_users: bool = False) -> tuple[Outcome, Ticket | None]:
        """One case, all the way. `is_users` says that it is one of the user's own shapes."""
        outcome = self.counted(request)
        is_users = is_users or self._info.traits.is_users_code
        return outcome, self.account(Failure(request.case, outcome, request.target, is_users))

    def counted(self, request: Check) -> Outcome:
        """The verdict of one of the run's cases."""
        started = self.seconds
        try:
            outcome = self.verdict(request)
        except Cancelled:
            if time.monotonic() > self.triage.until:
                self._note_unfinished(request.case, self.seconds - started)
            raise
        self.count(request.case, outcome)
        return outcome

    def verdict(self, request: Check) -> Outcome:
        case = request.case
        expected = self.is_recorded(case, Outcome("hang"))
        expected |= self.xfail is not None and self.xfail.expects(case, "hang")
        if expected or self.triage.may_hang(case, request.target):
            request = dataclasses.replace(request, patience=_PATIENCE_WITH_A_KNOWN_HANG * request.patience)
        return self.pool.check(request)

    def count(self, case: Case, outcome: Outcome) -> None:
        with self._counting:
            self.counts.add(case, outcome)
        self.observe(case, outcome)

    def observe(self, case: Case, outcome: Outcome) -> None:
        """Holds a verdict against the expectations, and passes it on. By itself it is for a part of an item."""
        with self._counting:
            if self.xfail:
                self.xfail.add(case, outcome)
            if self._baseline:
                self._baseline.add(case, outcome)
            self.on_verdict(case, outcome)

    def is_recorded(self, case: Case, outcome: Outcome) -> bool:
        return self._baseline is not None and self._baseline.expects(case, outcome)

    def foresees(self, case: Case, outcome: Outcome) -> bool:
        return self.is_recorded(case, outcome) or bool(self.xfail and self.xfail.rule_for(case, outcome))

    def account(self, failure: Failure) -> Ticket | None:
        """Hands triage a failure that nothing foresees."""
        if not failure.outcome.failed or self.foresees(failure.case, failure.outcome):
            return None
        return self.triage.note(failure, self.seconds)

    def account_part(self, failure: Failure) -> Ticket | None:
        """The same for a part of a program, which must be reduced before an xfail rule can speak of it."""
        if self.is_recorded(failure.case, failure.outcome):
            return None
        try:
            left = unexpected(failure, self.xfail, self.pool) if self.xfail else failure
        except BaseException:
            self.triage.keep(failure, self.seconds)
            raise
        return self.triage.note(left, self.seconds) if left else None

    def seen(self, finding: Finding, excused: bool) -> Seen:
        script = self.ledger.database.report_path(finding, "repro.py")
        return Seen(finding, excused, str(script) if finding.reproducer and script.exists() else None)

    def summary(self) -> Summary:
        findings = []
        for tally in sorted(self.ledger.tallies.values(), key=lambda tally: tally.first_seen):
            seen = self.seen(tally.finding, self.triage.is_excused(tally.finding))
            findings.append(dataclasses.replace(seen, count=tally.count, first_seen_seconds=tally.first_seen))
        stopped_by = self._stopped_by
        return dataclasses.replace(
            self.counts.summary(self._info, self.seconds),
            findings=tuple(findings),
            xfail=tuple(self.xfail.uses()) if self.xfail else None,
            baseline=self._baseline.changes() if self._baseline else None,
            interrupted=self.interrupted,
            bad_input=(str(stopped_by),) if isinstance(stopped_by, InputError) else (),
            hindrances=(str(stopped_by),) if isinstance(stopped_by, CannotRun) else (),
            unsaved=self.ledger.unsaved,
        )

    def _note_unfinished(self, case: Case, seconds: float) -> None:
        """It may hang. A run that waited on it for most of its time has not judged what was asked."""
        self.count(case, Outcome("skipped", "the run's time ended before the case did"))
        self.ledger.warn(f"No verdict after {seconds:.0f} s, when the time ran out: {case.name}")
        if 2 * seconds > self.seconds:
            self.counts.unfinished.append(case.name)

    def _wait_for(self, threads: Sequence[concurrent.futures.Future[None]], first_until: float) -> None:
        while concurrent.futures.wait(threads, _POLL_SECONDS).not_done:
            now = time.monotonic()
            if now > self.triage.until and (self.counts.cases or now > first_until):
                self.pool.cancel()
            if now > self._saved + _SAVING_SECONDS:
                self._saved = now
                self.ledger.record_sightings()

    def _guarded(self, work: Callable[[], None]) -> None:
        """Whatever ends one thread ends them all."""
        try:
            work()
        except Cancelled:
            pass
        except (CannotRun, InputError) as error:
            self._stopped_by = self._stopped_by or error
            self.pool.cancel()
        except BaseException:
            self.pool.cancel()
            raise

    def _lane(self, source: Source[T], items: Iterator[T]) -> None:
        # A run always tries one item, however long the backend took to start.
        while (self.seconds < source.seconds or not self.taken) and not self.interrupted:
            if self.triage.pending and self.seconds > _LAST_STRETCH * source.seconds:
                time.sleep(_POLL_SECONDS)
                continue
            with self._taking:
                if (item := next(items, None)) is None:
                    return
                self.taken += 1
            source.check(self, item)

    def _examine_meanwhile(self) -> None:
        while self.searching:
            if self.triage.pending:
                self.triage.settle()
            time.sleep(_POLL_SECONDS)
        self.triage.settle()
