"""The same lanes on a Ray cluster: each `Worker` lives in an actor, and everything else stays in this process."""

import ast
import contextlib
import dataclasses
import io
import logging
import math
import os
import signal
import socket
import sys
import tempfile
import threading
import time
import urllib.parse
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from opsuite.cases.case import Case
from opsuite.errors import CannotRun, InputError
from opsuite.runner.outcome import Outcome
from opsuite.runner.pool import Pool
from opsuite.runner.settings import Settings
from opsuite.runner.worker import Cancelled, Worker

_LANES_PER_GPU = 4
_ATTEMPTS = 3
_POLL_SECONDS = 0.1
_CONNECT_SECONDS = 5.0
_DYING_SECONDS = 2.0
_PATIENCE = 180.0
"""How long a request waits while no lane at all is up."""
# The opening of an HTTP/2 connection, to which a gRPC server answers with a frame of type 4.
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"


def _warn(line: str) -> None:
    print("\r\x1b[K" * sys.stderr.isatty() + line, file=sys.stderr)


def cluster_pool(settings: Settings, address: str, say: Callable[[str], None] = _warn) -> Pool:
    """Joins a cluster that is already running. `say` hears of lanes that are lost and that come back."""
    _check_address(address)
    try:
        import ray
    except ImportError:
        raise CannotRun("--ray needs Ray, in the version that the cluster runs: pip install ray") from None
    with contextlib.ExitStack() as stack:
        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            _connect(ray, address)
        count, resources = plan_lanes(settings, [node["Resources"] for node in ray.nodes() if node["Alive"]])
        if settings.workers and count < settings.workers:
            say(f"The cluster has room for {count} of the {settings.workers} workers.")
        settings = dataclasses.replace(settings, workers=count)
        return _ClusterPool(settings, _Lanes(ray, settings, resources, say), stack.pop_all())


def _check_address(address: str) -> None:
    """Ray itself tries a dead address for minutes."""
    if address == "auto":
        return
    try:
        parts = urllib.parse.urlsplit(address if address.startswith("ray://") else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise InputError(f"--ray {address!r} is not HOST:PORT, ray://HOST:PORT or auto")
    try:
        with socket.create_connection((host, port), _CONNECT_SECONDS) as connection:
            if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
                connection.sendall(_GREETING)
                if connection.recv(4, socket.MSG_WAITALL)[3:] != b"\4":
                    raise OSError("something else answers there")
    except (OSError, UnicodeError) as error:
        raise CannotRun(f"there is no Ray cluster at {address}: {getattr(error, 'strerror', None) or error}") from None


def _connect(ray: Any, address: str) -> None:
    handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:
        raise CannotRun(f"cannot join the Ray cluster at {address}: {' '.join(str(error).split())[:400]}") from None
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)  # Ray's own exits without saving what was found.


def plan_lanes(settings: Settings, nodes: Sequence[Mapping[str, float]]) -> tuple[int, dict[str, float]]:
    """How many lanes to run on nodes with these resources, and what each asks for."""
    device = "CPU" if settings.lower_only else settings.backend.upper()
    able = [(int(n["CPU"]), int(n[device])) for n in nodes if n.get("CPU", 0) >= 1 and n.get(device, 0) >= 1]
    if not able:
        needs = "a CPU" if device == "CPU" else f"both a CPU and the resource {device}"
        raise CannotRun(f"no node of the Ray cluster has {needs}")
    resources: dict[str, float] = {"CPU": 1}
    if device == "CPU":
        room = 1 if settings.is_exclusive else sum(cpus for cpus, _ in able)
    elif device == "TPU":  # All chips of a host, so that there is something to shard over.
        resources[device] = chips = min(devices for _, devices in able)
        room = sum(min(cpus, devices // chips) for cpus, devices in able)
    else:
        sharing = math.ceil(settings.workers / sum(n for _, n in able)) if settings.workers else _LANES_PER_GPU
        sharing = 1 if settings.is_exclusive else min(sharing, max(math.ceil(cpus / n) for cpus, n in able))
        resources[device] = 10_000 // sharing / 10_000  # Ray counts in these steps.
        room = sum(min(cpus, devices * sharing) for cpus, devices in able)
    return min(room, settings.workers or room), resources


def target_files(target: str | None) -> tuple[Path, dict[str, bytes]]:
    """The folder that the target is imported from, and the sources in it that the target leads to."""
    is_file = bool(target and target.endswith((".py", ".pickle")))
    root = Path(target or "").resolve().parent if is_file else Path.cwd()

    def sources(module: str) -> list[Path]:
        name = module.partition(".")[0]
        return [root / f"{name}.py", *(root / name).rglob("*.py")] if name.isidentifier() and name != "opsuite" else []

    files: dict[str, bytes] = {}
    waiting = [Path(target or "").resolve()] if is_file else sources(target or "")
    while waiting:
        path = waiting.pop()
        if (name := str(path.relative_to(root))) in files or not path.is_file():
            continue
        files[name] = path.read_bytes()
        with contextlib.suppress(SyntaxError, ValueError):  # The worker reports that, as it does without Ray.
            for node in ast.walk(ast.parse(files[name])):
                if isinstance(node, ast.Import):
                    waiting += [source for alias in node.names for source in sources(alias.name)]
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    waiting += sources(node.module or "")
    return root, files


def _package() -> bytes:
    """This copy of opsuite, so that no node needs one and none runs another."""
    folder, buffer = Path(__file__).parents[1], io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in folder.rglob("*.py"):
            archive.writestr(f"opsuite/{path.relative_to(folder)}", path.read_bytes())
    return buffer.getvalue()


def _actor_class() -> type:
    # A local class travels by value. It must not refer to opsuite, which the node lacks until `start` has run.
    class OpsuiteLane:
        def start(self, package: bytes, root: str, files: dict, environment: dict, fields: dict, lane: int) -> Any:
            self.folder = tempfile.TemporaryDirectory(prefix="opsuite-")
            zipfile.ZipFile(io.BytesIO(package)).extractall(self.folder.name)
            sys.path.insert(0, self.folder.name)
            from opsuite.runner import settings, worker

            # Where the node has the very same sources, they are used in place, beside their libraries and data.
            same = all((p := Path(root, name)).is_file() and p.read_bytes() == data for name, data in files.items())
            self.roots = root, root if same else os.path.join(self.folder.name, "target")
            for name, data in {} if same else files.items():
                Path(self.roots[1], name).parent.mkdir(parents=True, exist_ok=True)
                Path(self.roots[1], name).write_bytes(data)
            if files:
                os.chdir(self.roots[1])
            os.environ.update(environment)
            self.worker = worker.Worker(settings.Settings(**fields), lane)
            return socket.gethostname(), self.worker.info()

        def call(self, fresh: bool, method: str, arguments: tuple, keywords: dict) -> Any:
            if fresh:
                self.worker.freshen()
            if method == "run_script":
                arguments = (arguments[0].replace(*map(repr, self.roots)), *arguments[1:])
            return getattr(self.worker, method)(*arguments, **keywords)

        def ping(self) -> None:
            pass

        def clean_up(self) -> None:
            self.folder.cleanup()

    return OpsuiteLane


class _Lost(Exception):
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
    turn: threading.Lock = dataclasses.field(default_factory=threading.Lock)


class _Lanes:
    """The actors. A lost one is asked for again at once, and until it is up the others take its requests."""

    def __init__(self, ray: Any, settings: Settings, resources: dict[str, float], say: Callable[[str], None]):
        self._ray, self._say, self._lock = ray, say, threading.RLock()
        others = {name: amount for name, amount in resources.items() if name not in ("CPU", "GPU")}
        # The second thread is for `clean_up`, which must not wait for a case.
        self._actor = ray.remote(
            num_cpus=1,
            num_gpus=resources.get("GPU", 0),
            resources=others,
            scheduling_strategy="SPREAD",
            max_concurrency=2,
        )(_actor_class())
        root, files = target_files(settings.target)
        is_file = settings.target and settings.target.endswith((".py", ".pickle"))
        fields = dataclasses.asdict(settings) | {
            "target": Path(settings.target or "").resolve().name if is_file else settings.target,
            "python": os.path.abspath(settings.python)
            if settings.python and os.sep in settings.python
            else settings.python,
        }
        environment = {name: value for name, value in os.environ.items() if name.startswith(("XLA_", "JAX_"))}
        self._start = ray.put(_package()), str(root), files, environment, fields
        self.info: dict[str, Any] = {}
        self._lanes = [_Lane(number) for number in range(settings.workers or 1)]
        for lane in self._lanes:
            self._launch(lane)

    def __len__(self) -> int:
        return len(self._lanes)

    def _launch(self, lane: _Lane) -> None:
        lane.actor, lane.host = self._actor.remote(), None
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
                raise _Lost from None
        raise Cancelled

    def _replace(self, lane: _Lane) -> None:
        with self._lock:
            self._ray.kill(lane.actor)
            lane.losses, where = lane.losses + 1, f" on {lane.host}" if lane.host else ""
            if lane.losses > _ATTEMPTS:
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
                    host, info = self._result(lane.starting, cancelled)
                except _Lost:
                    self._replace(lane)
                    return False
                self.info = self.info or info
                # A finding is recorded under one environment, and confirmed on whichever lane is idle.
                if len(kinds := {_kind(self.info), _kind(info)}) > 1:
                    raise CannotRun(f"the nodes of the Ray cluster differ: {' and '.join(sorted(kinds))}")
                if lane.losses:
                    self._say(f"Ray lane {lane.number} is back, on {host}.")
                lane.starting, lane.host, lane.losses = None, host, 0
            return lane.host is not None

    def take(self, number: int, cancelled: threading.Event) -> _Lane:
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

    def call(self, lane: _Lane, cancelled: threading.Event, *request: Any) -> Any:
        try:
            result = self._result(lane.actor.call.remote(*request), cancelled)
            # A node that is going down may kill the child a moment before the actor.
            if isinstance(result, Outcome) and result.evidence.get("status") in (-signal.SIGKILL, -signal.SIGTERM):
                cancelled.wait(_DYING_SECONDS)
                self._result(lane.actor.ping.remote(), cancelled)
            return result
        except _Lost:
            self._replace(lane)
            raise

    def close(self) -> None:
        """A worker's processes end with the actor that holds their pipes."""
        lanes, self._lanes = self._lanes, []
        with contextlib.suppress(self._ray.exceptions.RayError):
            if cleaning := [lane.actor.clean_up.remote() for lane in lanes]:
                self._ray.wait(cleaning, num_returns=len(cleaning), timeout=1)
            for lane in lanes:
                self._ray.kill(lane.actor)


def _kind(info: dict[str, Any]) -> str:
    environment = info["environment"]
    device = "" if environment["platform"] == "cpu" else f" on {environment['device']}"
    return f"jax {environment['versions']['jax']} with jaxlib {environment['versions']['jaxlib']}{device}"


class _RemoteWorker(Worker):
    """Stands in for the `Worker` in an actor. A request whose actor is lost is made again on another."""

    def __init__(self, settings: Settings, lanes: _Lanes, lane: int):
        super().__init__(settings, lane, start=False)
        self._lanes, self._fresh = lanes, False

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        fresh, self._fresh = self._fresh, False
        for _ in range(_ATTEMPTS):
            lane = self._lanes.take(self._lane, self._cancelled)
            try:
                return self._lanes.call(lane, self._cancelled, fresh, method, arguments, keywords)
            except _Lost:
                continue
            finally:
                lane.turn.release()
        if method == "run":
            return Outcome("skipped", f"its Ray worker was lost {_ATTEMPTS} times")
        raise CannotRun(f"{_ATTEMPTS} workers in a row were lost on the Ray cluster")

    def info(self) -> dict[str, Any]:
        if not self._lanes.info:
            self._lanes.take(self._lane, self._cancelled).turn.release()
        return self._lanes.info

    def run(self, case: Case, **request: Any) -> Outcome:
        return self._call("run", case, **request)

    def round_trips(self, dtype: str) -> bool:
        return self._call("round_trips", dtype)

    def stablehlo(self, case: Case, plain: bool = False) -> str | None:
        return self._call("stablehlo", case, plain)

    def passes(self, case: Case, every: bool, limit: float, plain: bool = False) -> list[tuple[str, str]]:
        return self._call("passes", case, every, limit, plain)

    def run_script(self, source: str, timeout: float) -> tuple[int | None, str]:
        return self._call("run_script", source, timeout)

    def renew(self) -> None:
        self._call("renew")

    def freshen(self) -> None:
        self._fresh = True  # It goes with the next request, to whichever lane takes that.

    def close(self) -> None:
        """The actors belong to the pool."""


class _ClusterPool(Pool):
    def __init__(self, settings: Settings, lanes: _Lanes, connection: contextlib.ExitStack):
        super().__init__(settings, [_RemoteWorker(settings, lanes, number) for number in range(len(lanes))])
        self._resources = connection
        connection.callback(lanes.close)

    def close(self) -> None:
        with self._resources:
            super().close()
