"""Several workers, which any thread may borrow."""

import collections
import concurrent.futures
import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, TypeVar

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.protocol.requests import A, Check, Describe, Request, Rest
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target, code_of
from opsuite.results.environment import Info
from opsuite.results.outcome import Outcome
from opsuite.workers.local import LocalWorker
from opsuite.workers.verdicts import Verdicts, unless_crowded_out
from opsuite.workers.worker import Worker

T = TypeVar("T")
R = TypeVar("R")
_HISTORY = 8


@dataclasses.dataclass(eq=False)
class _Lane:
    worker: Worker
    target: Target | None = None
    """That of its last request."""
    cases: collections.deque[Case] = dataclasses.field(default_factory=lambda: collections.deque(maxlen=2 * _HISTORY))


class WorkerPool:
    """Threads get workers in the order in which they ask, so that a search and its triage share them."""

    def __init__(self, settings: Settings, workers: Sequence[Worker] = ()):
        self.settings = settings
        self.workers = list(workers) or [LocalWorker(settings, lane) for lane in range(settings.lanes)]
        self.verdicts = Verdicts()
        self._lanes = [_Lane(worker) for worker in self.workers]
        self._idle = list(self._lanes)
        self._queue: collections.deque[object] = collections.deque()
        self._changed = threading.Condition()
        self._infos: dict[Target | None, Info] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self.workers)

    @property
    def info(self) -> Info:
        """Of the target in its settings."""
        return self.info_of(self.settings.target)

    @property
    def domain(self) -> Domain:
        return self.domain_of(self.settings.target)

    def info_of(self, target: Target | None) -> Info:
        if target not in self._infos:
            self._infos[target] = self.ask(Describe(target=target))
        return self._infos[target]

    def domain_of(self, target: Target | None) -> Domain:
        """What the target and the devices can take."""
        info = self.info_of(target)
        environment = info.environment
        return info.domain & Domain(
            devices=environment.devices, platform=environment.platform, signature=info.signature
        )

    def ask(self, request: Request[A]) -> A:
        with self.borrowed(request.target) as worker:
            return worker.ask(request)

    def check(self, request: Check, on_start: Callable[[], None] = lambda: None) -> Outcome:
        """The case's verdict. `on_start` is called once a worker is free."""
        with self._taken(1, request.target) as (lane,):
            on_start()
            lane.cases.append(request.case)
            outcome = self.verdicts.of(lane.worker, request)
        if len(self) == 1:
            return outcome
        return unless_crowded_out(outcome, lambda: self._check_alone(request))

    def run(self, case: Case, **fields: Any) -> Outcome:
        """`check` on the target in its settings, unless the `fields` of the request name another."""
        return self.check(Check(case, **{"target": self.settings.target, **fields}))

    def round_trips(self, dtype: str) -> bool:
        with self.borrowed(self.settings.target) as worker:
            return self.verdicts.round_trips(worker, dtype, self.settings.target)

    def around(self, case: Case) -> tuple[tuple[Case, ...], tuple[Case, ...]]:
        """Of a case that has just been checked: those before it on its worker, and the latest of each other worker."""
        before: list[Case] = []
        beside: list[Case] = []
        for cases in (list(lane.cases) for lane in self._lanes):
            if case in cases:
                before = cases[: cases.index(case)][-_HISTORY:]
            else:
                beside += cases[-1:]
        return tuple(before), tuple(beside)

    def map(self, job: Callable[[T], R], items: Iterable[T], width: int | None = None) -> list[R]:
        """Side by side, in as many threads as there are workers, or `width`. Each job borrows what it needs."""
        items = list(items)
        count = min(len(items), len(self), width or len(self))
        if count <= 1:
            return [job(item) for item in items]
        with concurrent.futures.ThreadPoolExecutor(count) as threads:
            try:
                return list(threads.map(job, items))
            except KeyboardInterrupt:
                self.cancel()
                raise

    @contextlib.contextmanager
    def borrowed(self, target: Target | None) -> Iterator[Worker]:
        """The next idle worker, and if possible one that has the target loaded."""
        with self._taken(1, target) as (lane,):
            yield lane.worker

    def rest(self) -> None:
        """Ends every process once it is idle, and undoes `cancel`. The next request starts one again."""
        with self._taken(len(self), None):
            for worker in self.workers:
                worker.close()
                worker.cancelled.clear()

    def cancel(self) -> None:
        """From any thread or a signal handler: makes every request raise `Cancelled`."""
        for worker in self.workers:
            worker.cancelled.set()

    def close(self) -> None:
        self.cancel()
        with self._taken(len(self), None):
            for worker in self.workers:
                worker.close()

    def _check_alone(self, request: Check) -> Outcome:
        with self._taken(len(self), request.target):
            for worker in self.workers:
                worker.ask(Rest())
            return self.verdicts.of(self.workers[0], request)

    @contextlib.contextmanager
    def _taken(self, count: int, target: Target | None) -> Iterator[list[_Lane]]:
        ticket = object()
        code = code_of(target)
        with self._changed:
            self._queue.append(ticket)
            try:
                self._changed.wait_for(lambda: self._queue[0] is ticket and len(self._idle) >= count)
            finally:
                self._queue.remove(ticket)
                self._changed.notify_all()
            self._idle.sort(key=lambda lane: (code_of(lane.target) != code, lane.target != target))
            taken = self._idle[:count]
            del self._idle[:count]
        try:
            yield taken
        finally:
            with self._changed:
                for lane in taken:
                    lane.target = target
                self._idle[:0] = taken
                self._changed.notify_all()
