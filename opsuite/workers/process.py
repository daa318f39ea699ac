"""The parent's end of a supervisor: its environment, its pipes and its log."""

import contextlib
import fcntl
import json
import os
import select
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import IO, Any

from opsuite.errors import InputError
from opsuite.program import records
from opsuite.protocol.messages import Died, Message, parsed
from opsuite.protocol.requests import Request
from opsuite.protocol.settings import Settings
from opsuite.protocol.supervision import Launch

CPU_DEVICES = 8
_MOST_CPU_DEVICES = 1024
_FAST_COMPILE = {"gpu": "--xla_gpu_autotune_level=0", "cpu": "--xla_backend_optimization_level=1"}

# Imports this copy of opsuite without the packages beside it, which another interpreter must not see.
_BOOTSTRAP = """
import importlib.util, json, sys
assert sys.version_info >= (3, 11), "opsuite needs Python 3.11 or newer"
config = json.loads(sys.argv[1])
sys.path[:] = config["path"] or sys.path
assert not importlib.util.find_spec("jax") or importlib.util.find_spec("scipy"), "opsuite needs SciPy beside JAX"
spec = importlib.util.spec_from_file_location("opsuite", config["package"])
sys.modules["opsuite"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["opsuite"])
from opsuite.device.supervisor import main
main()
"""


def environment_for(settings: Settings) -> dict[str, str]:
    """For any process that starts the backend."""
    env = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **os.environ, "JAX_ENABLE_COMPILATION_CACHE": "false"}
    fast = _FAST_COMPILE.get(settings.kind, "") if settings.fast_compile else ""
    if fast or settings.xla_flags:
        env["XLA_FLAGS"] = " ".join(filter(None, [env.get("XLA_FLAGS"), fast, settings.xla_flags]))
    if settings.python:
        env.pop("PYTHONPATH", None)
    return env


def worker_environment(settings: Settings) -> dict[str, str]:
    """With the CPU devices that sharded cases need. A reproducer must ask for those itself."""
    env = environment_for(settings)
    env["OPSUITE_USER_XLA_FLAGS"] = flags = env.get("XLA_FLAGS", "")
    if "xla_force_host_platform_device_count" not in flags and (settings.backend == "cpu" or settings.lower_only):
        env["XLA_FLAGS"] = f"{flags} --xla_force_host_platform_device_count={CPU_DEVICES}".strip()
    return env


def device_flags(settings: Settings, devices: int) -> str:
    """For a child on a CPU that needs more virtual devices than usual."""
    if settings.backend == "cpu" and CPU_DEVICES < devices <= _MOST_CPU_DEVICES:
        return f"--xla_force_host_platform_device_count={devices}"
    return ""


def log_file() -> IO[bytes]:
    """In memory where possible: on a full disk a target's `print` would raise, and look like a fault."""
    return open(os.memfd_create("opsuite"), "w+b") if hasattr(os, "memfd_create") else tempfile.TemporaryFile()


class Process:
    def __init__(self, settings: Settings, lane: int):
        env = worker_environment(settings) | {"JAX_TRACEBACK_FILTERING": "off", "PYTHONUNBUFFERED": "1"}
        if settings.lanes > 1 or settings.has_own_threads:
            env.setdefault("OPENBLAS_NUM_THREADS", "1")
        self._log = log_file()
        fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)  # So that the child's writes follow a truncation.
        control, self._control = os.pipe()
        requests, self._requests = os.pipe()
        self._replies, replies = os.pipe()
        launch = Launch(
            settings=settings,
            lane=lane,
            pipes=(control, requests, replies),
            memory=settings.memory_limit * 1e9,
            path=None if settings.python else tuple(entry or os.getcwd() for entry in sys.path),
            package=str(Path(__file__).parents[1] / "__init__.py"),
        )
        self._buffer = bytearray()
        try:
            self._popen = subprocess.Popen(
                [settings.python or sys.executable, "-P", "-c", _BOOTSTRAP, json.dumps(records.encode(launch))],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=launch.pipes,
                env=env,
                start_new_session=True,  # Ctrl-C is for the parent alone.
            )
        except OSError as error:
            raise InputError(f"cannot start {settings.python or sys.executable}: {error.strerror}") from None
        finally:
            for pipe in launch.pipes:
                os.close(pipe)

    def command(self, command: bytes) -> None:
        with contextlib.suppress(OSError):  # A dead supervisor shows at the next `receive`.
            os.write(self._control, command)

    def send(self, request: Request[Any]) -> None:
        self._log.truncate(0)
        data = memoryview(json.dumps([type(request).__name__, records.encode(request)]).encode() + b"\n")
        with contextlib.suppress(BrokenPipeError):
            # A child that has died reads nothing, and the word of its death is then waiting.
            while data and not select.select([self._replies], [self._requests], [])[0]:
                data = data[os.write(self._requests, data[: select.PIPE_BUF]) :]

    def receive(self, seconds: float) -> Message | None:
        """The next message, or None if `seconds` pass first."""
        deadline = time.monotonic() + seconds
        while True:
            while b"\n" in self._buffer:
                line, _, self._buffer = self._buffer.partition(b"\n")
                if message := parsed(line):
                    return message
            if not select.select([self._replies], [], [], max(0, deadline - time.monotonic()))[0]:
                return None
            data = os.read(self._replies, 1 << 20)
            if not data:
                return Died(self._popen.wait(), supervisor=True)
            self._buffer += data

    def log(self) -> str:
        """The end of what the child printed since the last request."""
        size = os.fstat(self._log.fileno()).st_size
        return os.pread(self._log.fileno(), 1 << 16, max(0, size - (1 << 16))).decode(errors="replace")

    def last_words(self) -> str:
        lines = self.log().strip().splitlines()
        return lines[-1][:300] if lines else "no output"

    def close(self) -> None:
        for pipe in (self._control, self._requests):
            os.close(pipe)
        try:
            self._popen.wait(0.5)
        except subprocess.TimeoutExpired:  # Still importing JAX.
            self._popen.kill()
            self._popen.wait()
        os.close(self._replies)
        self._log.close()
