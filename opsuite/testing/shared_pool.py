"""The workers that tests borrow."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from opsuite.cases.domain import Domain
from opsuite.errors import CannotRun, InputError
from opsuite.workers.pool import Pool
from opsuite.workers.worker import Worker

T = TypeVar("T")


class SharedPool(Pool):
    """A pool that outlives interrupted tests, and whose domain the caller may narrow."""

    def __init__(self, workers: list[Worker]):
        super().__init__(workers[0].settings, workers)
        self.within = Domain()
        self.stopped_by: CannotRun | InputError | None = None
        self._gathering = threading.Lock()

    @property
    def domain(self) -> Domain:
        return super().domain & self.within

    def use(self, job: Callable[[], T]) -> T:
        """A worker that could not start is not tried again for every case."""
        if not self.stopped_by:
            try:
                return job()
            except (CannotRun, InputError) as error:
                self.stopped_by = error
            except BaseException as error:
                if len(self) == 1 or not isinstance(error, Exception):
                    self._abandon()
                raise
        raise type(self.stopped_by)(str(self.stopped_by))

    def lend(self, job: Callable[[Worker], T]) -> T:
        """Runs `job` in the caller's thread, whose settings of JAX a worker in this process must see."""

        def with_a_worker() -> T:
            with self.borrowed() as worker:
                return job(worker)

        return self.use(with_a_worker)

    def rest(self) -> None:
        """Frees the memory and the device until the next case."""
        with self._all_idle():
            for worker in self.workers:
                worker.renew()
                worker.close()

    def _abandon(self) -> None:
        """After Ctrl-C or a runner's timeout: the answer in flight must not be taken for the next case's."""
        self.cancel()
        with self._all_idle():
            for worker in self.workers:
                worker.close()
                worker.resume()

    @contextlib.contextmanager
    def _all_idle(self) -> Iterator[None]:
        with self._gathering, contextlib.ExitStack() as stack:
            for _ in self.workers:
                stack.enter_context(self.borrowed())
            yield
