"""A `Pool` whose workers stand in for those on the cluster."""

import contextlib
import dataclasses
import sys
from collections.abc import Mapping
from typing import Any

from opsuite.cases.case import Case
from opsuite.errors import CannotRun, printable
from opsuite.protocol.requests import Modules, Pinpoint
from opsuite.protocol.settings import Settings
from opsuite.results.environment import Info
from opsuite.results.outcome import Outcome
from opsuite.workers.cluster.connection import joined
from opsuite.workers.cluster.lanes import ATTEMPTS, Lanes, Lost
from opsuite.workers.cluster.resources import plan_lanes
from opsuite.workers.pool import Pool
from opsuite.workers.worker import Worker


def _warn(line: str) -> None:
    print("\r\x1b[K" * sys.stderr.isatty() + printable(line), file=sys.stderr)


def cluster_pool(settings: Settings, address: str) -> Pool:
    """Joins a cluster that is already running."""
    with contextlib.ExitStack() as stack:
        ray = stack.enter_context(joined(address))
        count, resources = plan_lanes(settings, [node["Resources"] for node in ray.nodes() if node["Alive"]])
        if settings.workers and count < settings.workers:
            _warn(f"The cluster has room for {count} of the {settings.workers} workers.")
        settings = dataclasses.replace(settings, workers=count)
        return _ClusterPool(settings, Lanes(ray, settings, resources, _warn), stack.pop_all())


class _RemoteWorker(Worker):
    """Stands in for the `Worker` in an actor. A request whose actor is lost is made again on another."""

    def __init__(self, settings: Settings, lanes: Lanes, lane: int):
        super().__init__(settings, lane, start=False)
        self._lanes, self._fresh = lanes, False

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        fresh, self._fresh = self._fresh, False
        for _ in range(ATTEMPTS):
            lane = self._lanes.take(self._lane, self._cancelled)
            try:
                return self._lanes.call(lane, self._cancelled, fresh, method, arguments, keywords)
            except Lost:
                continue
            finally:
                lane.turn.release()
        if method == "run":
            return Outcome("skipped", f"its Ray worker was lost {ATTEMPTS} times")
        raise CannotRun(f"{ATTEMPTS} workers in a row were lost on the Ray cluster")

    def info(self) -> Info:
        if not self._lanes.info:
            self._lanes.take(self._lane, self._cancelled).turn.release()
        assert self._lanes.info
        return self._lanes.info

    def run(self, case: Case, **request: Any) -> Outcome:
        return self._call("run", case, **request)

    def round_trips(self, dtype: str) -> bool:
        return self._call("round_trips", dtype)

    def modules(self, case: Case, without_target: bool = False, fill: int | None = None) -> Modules:
        return self._call("modules", case, without_target, fill)

    def bound(self, case: Case) -> Case:
        return self._call("bound", case)

    def pinpoint(self, case: Case, limit: float, without_target: bool = False) -> Pinpoint:
        return self._call("pinpoint", case, limit, without_target)

    def passes(self, case: Case, every: bool, limit: float, without_target: bool = False) -> list[tuple[str, str]]:
        return self._call("passes", case, every, limit, without_target)

    def run_script(
        self, source: str, timeout: float, beside: Mapping[str, str] | None = None
    ) -> tuple[int | None, str]:
        return self._call("run_script", source, timeout, beside)

    def renew(self) -> None:
        self._call("renew")

    def freshen(self) -> None:
        self._fresh = True  # It goes with the next request, to whichever lane takes that.

    def close(self) -> None:
        """The actors belong to the pool."""


class _ClusterPool(Pool):
    def __init__(self, settings: Settings, lanes: Lanes, connection: contextlib.ExitStack):
        super().__init__(settings, [_RemoteWorker(settings, lanes, number) for number in range(len(lanes))])
        self._resources = connection
        connection.callback(lanes.close)

    def close(self) -> None:
        with self._resources:
            super().close()
