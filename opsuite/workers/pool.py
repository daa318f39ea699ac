"""Several workers, used side by side."""

import concurrent.futures
import contextlib
import functools
import queue
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from opsuite.cases.domain import Domain
from opsuite.ops import BUILT_IN, OPERATORS
from opsuite.protocol.settings import Settings
from opsuite.results.environment import Info
from opsuite.workers.worker import Worker

T = TypeVar("T")
R = TypeVar("R")


class Pool:
    def __init__(self, settings: Settings, workers: list[Worker] | None = None):
        self.settings = settings
        self.workers = workers or [Worker(settings, lane) for lane in range(settings.lanes)]
        self._threads = concurrent.futures.ThreadPoolExecutor(len(self.workers))
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in reversed(self.workers):
            self._idle.put(worker)

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self.workers)

    @functools.cached_property
    def info(self) -> Info:
        return self.submit(lambda worker: worker.info()).result()

    @functools.cached_property
    def domain(self) -> Domain:
        """What the target and the devices can take. The first reading needs an idle worker."""
        environment, signature = self.info.environment, self.info.signature
        ops = tuple(OPERATORS) if signature else BUILT_IN
        here = Domain(ops=ops, devices=environment.devices, platform=environment.platform, signature=signature)
        return self.info.domain & here

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[Worker]:
        """The next idle worker."""
        worker = self._idle.get()
        try:
            yield worker
        finally:
            self._idle.put(worker)

    def submit(self, job: Callable[[Worker], R]) -> concurrent.futures.Future[R]:
        """Runs `job` on the next idle worker, in another thread."""

        def with_a_worker() -> R:
            with self.borrowed() as worker:
                return job(worker)

        return self._threads.submit(with_a_worker)

    def map(self, job: Callable[[Worker, T], R], items: Iterable[T]) -> list[R]:
        futures = [self.submit(lambda worker, item=item: job(worker, item)) for item in items]  # type: ignore[misc]
        return [future.result() for future in futures]

    def cancel(self) -> None:
        for worker in self.workers:
            worker.cancel()

    def close(self) -> None:
        self.cancel()
        self._threads.shutdown(cancel_futures=True)
        for worker in self.workers:
            worker.close()
