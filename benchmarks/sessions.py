"""Sessions as `opsuite fuzz` runs them, by default on a database that is thrown away."""

import concurrent.futures
import contextlib
import multiprocessing
import tempfile
from collections.abc import Iterator

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.database.store import Database
from opsuite.engine.session import Session
from opsuite.search.candidates import Drawing
from opsuite.search.search import memory_budget, searched
from opsuite.search.steering import Steering
from opsuite.search.stream import stream
from opsuite.triage.ledger import Ledger
from opsuite.workers.pool import Pool


def default_stream(domain: Domain, seed: int, steering: Steering | None = None, **options) -> Iterator[Case]:
    return stream(Drawing(domain, seed), steering, **options)


def default_drawing(pool: Pool, seed: int, within: Domain | None = None) -> Drawing:
    """Without the dtypes that cannot be sent to the device and back."""
    domain = pool.domain
    works = pool.submit(lambda worker: list(filter(worker.round_trips, {*domain.dtypes, *domain.results})))
    return Drawing(domain & Domain(dtypes=works.result()) & (within or Domain()), seed)


def default_search(pool: Pool, drawing: Drawing) -> tuple[Iterator[Case], Steering]:
    """As `opsuite fuzz --time` sets it up."""
    steering = Steering()
    return searched(pool, drawing, steering), steering


@contextlib.contextmanager
def session_on(pool: Pool, shrink_seconds: float, db: str | None = None, **options) -> Iterator[Session]:
    with tempfile.TemporaryDirectory() as folder:
        ledger = Ledger(Database(db or folder), pool.info.environment, print)
        session = Session(pool, ledger, shrink_seconds, memory_budget=memory_budget(pool.settings), **options)
        yield session
    if session.stopped_by:
        raise session.stopped_by


def fresh_processes(count: int) -> concurrent.futures.ProcessPoolExecutor:
    """One for each job, so that no job warms a cache for the next, and the parent never starts a backend."""
    return concurrent.futures.ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
