"""A pool whose workers stand in for those on the cluster."""

import contextlib
import dataclasses
import sys

from opsuite.errors import printable
from opsuite.protocol.requests import A, Request
from opsuite.protocol.settings import Settings
from opsuite.results.outcome import Outcome
from opsuite.workers.cluster.connection import joined
from opsuite.workers.cluster.lanes import ATTEMPTS, Lanes, Lost
from opsuite.workers.cluster.resources import plan_lanes
from opsuite.workers.pool import WorkerPool
from opsuite.workers.worker import Worker


def _warn_over_progress(line: str) -> None:
    clear = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(clear + printable(line), file=sys.stderr)


def cluster_pool(settings: Settings, address: str) -> WorkerPool:
    """Joins a cluster that is already running."""
    with contextlib.ExitStack() as stack:
        ray = stack.enter_context(joined(address))
        count, resources = plan_lanes(settings, [node["Resources"] for node in ray.nodes() if node["Alive"]])
        if settings.workers and count < settings.workers:
            _warn_over_progress(f"The cluster has room for {count} of the {settings.workers} workers.")
        settings = dataclasses.replace(settings, workers=count)
        return _ClusterPool(settings, Lanes(ray, settings, resources, _warn_over_progress), stack.pop_all())


class _RemoteWorker(Worker):
    """Stands in for the worker in an actor. A request whose actor is lost is made again on another."""

    def __init__(self, settings: Settings, lanes: Lanes, number: int):
        super().__init__(settings)
        self._lanes = lanes
        self._number = number

    def ask(self, request: Request[A]) -> A:
        for _ in range(ATTEMPTS):
            with contextlib.suppress(Lost):
                return self._lanes.ask(self._number, request, self.cancelled)
        return request.unanswered(Outcome("skipped", f"its Ray worker was lost {ATTEMPTS} times"))


class _ClusterPool(WorkerPool):
    def __init__(self, settings: Settings, lanes: Lanes, connection: contextlib.ExitStack):
        super().__init__(settings, [_RemoteWorker(settings, lanes, number) for number in range(len(lanes))])
        self._resources = connection
        connection.callback(lanes.close)

    def close(self) -> None:
        with self._resources:
            super().close()
