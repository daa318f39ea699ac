"""Keeping the actors up, and choosing one for each request."""

import contextlib
import dataclasses
import signal
import threading
import time
from collections.abc import Callable
from typing import Any

from opsuite.errors import CannotRun, InputError
from opsuite.protocol.requests import A, Describe, Request
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target
from opsuite.results.environment import Info
from opsuite.results.outcome import Outcome
from opsuite.workers.cluster.actor import actor_class
from opsuite.workers.cluster.shipment import Shipment, arguments, package
from opsuite.workers.worker import Cancelled

ATTEMPTS = 3
_POLL_SECONDS = 0.1
_DYING_SECONDS = 2.0
_PATIENCE = 180.0
"""How long a request waits while no lane at all is up."""


class Lost(Exception):
    """The actor died, with its node or alone."""


@dataclasses.dataclass(eq=False)
class _Lane:
    number: int
    actor: Any = None
    starting: Any = None
    """The pending answer to `start`. Ray holds it back until a node has room."""
    host: str | None = None
    """None until it is up."""
    losses: int = 0
    """Since it was last up."""
    shipped: set[str] = dataclasses.field(default_factory=set)
    """The names of the targets that its actor has been sent."""
    is_described: bool = False
    turn: threading.Lock = dataclasses.field(default_factory=threading.Lock)


class Lanes:
    """The actors. A lost one is asked for again at once, and until it is up the others take its requests."""

    def __init__(self, ray: Any, settings: Settings, resources: dict[str, float], say: Callable[[str], None]):
        self._ray = ray
        self._say = say
        self._lock = threading.RLock()
        others = {name: amount for name, amount in resources.items() if name not in ("CPU", "GPU")}
        # The second thread is for `clean_up`, which must not wait for a case.
        self._actor = ray.remote(
            num_cpus=1,
            num_gpus=resources.get("GPU", 0),
            resources=others,
            scheduling_strategy="SPREAD",
            max_concurrency=2,
        )(actor_class())
        self._start = ray.put(package()), *arguments(settings, resources)
        self._target = settings.target
        self._shipments: dict[str, Any] = {}
        self._kinds: set[str] = set()
        self._lanes = [_Lane(number) for number in range(settings.workers or 1)]
        for lane in self._lanes:
            self._launch(lane)

    def __len__(self) -> int:
        return len(self._lanes)

    def ask(self, number: int, request: Request[A], cancelled: threading.Event) -> A:
        """Raises `Lost` if the actor that was asked has died."""
        lane = self._take(number, cancelled)
        try:
            if not lane.is_described:
                self._describe(lane, cancelled)
            return self._ask(lane, request, cancelled)
        except Lost:
            self._replace(lane)
            raise
        finally:
            lane.turn.release()

    def _launch(self, lane: _Lane) -> None:
        lane.actor = self._actor.remote()
        lane.host = None
        lane.shipped = set()
        lane.is_described = False
        lane.starting = lane.actor.start.remote(*self._start, lane.number)

    def _result(self, answer: Any, cancelled: threading.Event) -> Any:
        errors = self._ray.exceptions
        while not cancelled.is_set():
            try:
                return self._ray.get(answer, timeout=_POLL_SECONDS)
            except errors.GetTimeoutError:
                continue
            except errors.RayTaskError as error:
                if isinstance(error.cause, CannotRun | InputError):
                    raise type(error.cause)(f"on the Ray cluster: {error.cause}") from None
                raise CannotRun(f"a worker on the Ray cluster failed: {error.cause!r}") from None
            except errors.RayError:
                raise Lost from None
        raise Cancelled

    def _replace(self, lane: _Lane) -> None:
        with self._lock:
            self._ray.kill(lane.actor)
            lane.losses += 1
            where = f" on {lane.host}" if lane.host else ""
            if lane.losses > ATTEMPTS:
                lane.starting = lane.host = None
                self._say(f"Ray lane {lane.number} keeps dying as it starts, and is retired.")
            else:
                self._say(
                    f"Ray lane {lane.number} was lost{where}. The others do its work until a node has room for it."
                )
                self._launch(lane)

    def _is_up(self, lane: _Lane, cancelled: threading.Event) -> bool:
        with self._lock:
            if lane.starting and self._ray.wait([lane.starting], timeout=0)[0]:
                try:
                    host = self._result(lane.starting, cancelled)
                except Lost:
                    self._replace(lane)
                    return False
                if lane.losses:
                    self._say(f"Ray lane {lane.number} is back, on {host}.")
                lane.starting = None
                lane.host = host
                lane.losses = 0
            return lane.host is not None

    def _take(self, number: int, cancelled: threading.Event) -> _Lane:
        """Lane `number` if it is up and idle, or else another that is. The caller releases its `turn`."""
        deadline = time.monotonic() + _PATIENCE
        while not cancelled.is_set():
            for lane in (*self._lanes[number:], *self._lanes[:number]):
                if self._is_up(lane, cancelled) and lane.turn.acquire(blocking=False):
                    if lane.host is not None:
                        return lane
                    lane.turn.release()
            if any(lane.host for lane in self._lanes):
                deadline = time.monotonic() + _PATIENCE
            elif time.monotonic() > deadline or not any(lane.starting or lane.host for lane in self._lanes):
                raise CannotRun("no worker came up on the Ray cluster; `ray status` shows whether it has room")
            cancelled.wait(_POLL_SECONDS)
        raise Cancelled

    def _describe(self, lane: _Lane, cancelled: threading.Event) -> None:
        """A finding is recorded under one environment, and confirmed on whichever lane is idle."""
        self._kinds.add(_kind(self._ask(lane, Describe(target=self._target), cancelled)))
        if len(self._kinds) > 1:
            raise CannotRun(f"the nodes of the Ray cluster differ: {' and '.join(sorted(self._kinds))}")
        lane.is_described = True

    def _ask(self, lane: _Lane, request: Request[A], cancelled: threading.Event) -> A:
        shipment = None
        if request.target and request.target.name not in lane.shipped:
            lane.shipped.add(request.target.name)
            shipment = self._shipment(request.target)
        answer = self._result(lane.actor.ask.remote(request, shipment), cancelled)
        # A node that is going down may kill the child a moment before the actor.
        if isinstance(answer, Outcome) and answer.trace.status in (-signal.SIGKILL, -signal.SIGTERM):
            cancelled.wait(_DYING_SECONDS)
            self._result(lane.actor.ping.remote(), cancelled)
        return answer

    def _shipment(self, target: Target) -> Any:
        with self._lock:
            if target.name not in self._shipments:
                self._shipments[target.name] = self._ray.put(Shipment.of(target))
            return self._shipments[target.name]

    def close(self) -> None:
        """A worker's processes end with the actor that holds their pipes."""
        lanes = self._lanes
        self._lanes = []
        with contextlib.suppress(self._ray.exceptions.RayError):
            if cleaning := [lane.actor.clean_up.remote() for lane in lanes]:
                self._ray.wait(cleaning, num_returns=len(cleaning), timeout=1)
            for lane in lanes:
                self._ray.kill(lane.actor)


def _kind(info: Info) -> str:
    environment = info.environment
    device = "" if environment.platform == "cpu" else f" on {environment.device}"
    return f"jax {environment.jax} with jaxlib {environment.versions['jaxlib']}{device}"
