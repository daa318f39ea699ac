"""A process that imports JAX, starts no backend, and forks a child whenever one is wanted.

A fresh child then costs a fork instead of an import. The parent writes `START` or `STOP` to the control pipe.
When that pipe closes, however the parent ended, the child is killed and the supervisor exits.
"""

import contextlib
import ctypes
import gc
import json
import os
import resource
import select
import signal
import sys
import tempfile
import traceback
import warnings

from opsuite.device import child
from opsuite.program import records
from opsuite.protocol.messages import Died, Forked, send
from opsuite.protocol.settings import Settings
from opsuite.protocol.supervision import SCRATCH, START, Launch, resident_bytes

_POLL_SECONDS = 0.05
_PR_SET_PDEATHSIG = 1
_IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def main() -> None:
    launch: Launch = records.decode(Launch, json.loads(sys.argv[1]), "the launch")
    control, requests, replies = launch.pipes
    for pipe in launch.pipes:
        os.set_inheritable(pipe, False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.freeze()  # Spares each child from scanning, and so copying, all that was imported.
    while command := os.read(control, 1):
        if command != START:
            continue
        flags = b"".join(iter(lambda: os.read(control, 1) or b"\n", b"\n")).decode()
        while select.select([requests], [], [], 0)[0] and os.read(requests, 1 << 16):
            pass  # A request that the last child never read.
        # A child that dies cannot clear up after itself.
        with tempfile.TemporaryDirectory(prefix="opsuite-", dir=_IN_MEMORY, ignore_cleanup_errors=True) as scratch:
            alive, held = os.pipe()
            with warnings.catch_warnings(action="ignore"):
                pid = os.fork()
            if pid == 0:
                os.close(control)
                os.environ.update({"XLA_FLAGS": f"{os.environ.get('XLA_FLAGS', '')} {flags}".strip(), SCRATCH: scratch})
                _be_child(launch.settings, launch.lane, requests, replies)
            os.close(held)
            status, reason = _watch(pid, control, alive, launch.memory)
            os.close(alive)
        with contextlib.suppress(BrokenPipeError):
            send(replies, Died(status, reason))
    os._exit(0)


def _be_child(settings: Settings, lane: int, requests: int, replies: int) -> None:
    try:
        os.setpgid(0, 0)
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        send(replies, Forked(os.getpid()))
        child.serve(settings, lane, requests, replies)
    except SystemExit as exit:
        os._exit(exit.code if isinstance(exit.code, int) else 1)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def _watch(pid: int, control: int, alive: int, memory: float) -> tuple[int, str | None]:
    """Waits until the child ends or must be ended. Returns its exit status, and why it was killed."""
    reason = None
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        ready = select.select([control, alive], [], [], _POLL_SECONDS)[0]
        if resident_bytes(pid) > memory:
            reason = f"killed for using more than {memory / 1e9:.1f} GB of memory (--max-memory)"
        if control in ready or reason:
            os.kill(pid, signal.SIGKILL)
            ended = os.waitpid(pid, 0)
            break
    with contextlib.suppress(OSError):  # Whatever the target started.
        os.killpg(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(ended[1]), reason
