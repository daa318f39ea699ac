"""The engine as the commands set it up, by default on a database that is thrown away."""

import concurrent.futures
import contextlib
import dataclasses
import multiprocessing
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from opsuite.database.store import Database
from opsuite.engine.engine import Engine, Source
from opsuite.engine.summary import Summary
from opsuite.errors import CannotRun, InputError
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target
from opsuite.triage.ledger import Ledger
from opsuite.workers.pool import WorkerPool
from opsuite.workers.worker import Worker


def with_target(settings: Settings, path: Path | str) -> Settings:
    return dataclasses.replace(settings, target=Target.named(str(path)))


@contextlib.contextmanager
def engine_on(
    settings: Settings,
    shrink_seconds: float,
    db: str | None = None,
    kind: type[Engine] = Engine,
    workers: Sequence[Worker] = (),
) -> Iterator[Any]:
    """An engine of this `kind`. Its clock starts before its workers do."""
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, WorkerPool(settings, workers) as pool:
        ledger = Ledger(Database(db or folder), pool.info.environment, print)
        yield kind(pool, ledger, shrink_seconds, started=started)


def completed(engine: Engine, source: Source[Any]) -> Summary:
    """Raises if the run was cut short, since its figures would then mean nothing."""
    summary = engine.run(source)
    if summary.bad_input:
        raise InputError("\n".join(summary.bad_input))
    if summary.hindrances:
        raise CannotRun("\n".join(summary.hindrances))
    return summary


def fresh_processes(count: int) -> concurrent.futures.ProcessPoolExecutor:
    """One for each job, so that no job warms a cache for the next, and the parent never starts a backend."""
    return concurrent.futures.ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
