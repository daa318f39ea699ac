"""Runs a reproducer in a fresh interpreter."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from opsuite.protocol.requests import RunScript, ScriptRun
from opsuite.protocol.settings import Settings
from opsuite.protocol.supervision import resident_bytes
from opsuite.results.symptoms import without_paths
from opsuite.workers.process import environment_for, log_file
from opsuite.workers.target_files import home_of
from opsuite.workers.worker import Cancelled

# Runs the script on its first line of input, and exits when its parent closes that pipe or dies.
_RUN_UNTIL_ORPHANED = """
import ast, os, sys, threading
source = ast.literal_eval(sys.stdin.readline())
threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
exec(compile(source, "repro.py", "exec"), {"__name__": "__main__", "__file__": "repro.py"})
"""


def run(request: RunScript, settings: Settings, cancelled: threading.Event) -> ScriptRun:
    """It may use as much memory as a worker."""
    command = [settings.python or sys.executable, "-P", "-c", _RUN_UNTIL_ORPHANED]
    with tempfile.TemporaryDirectory() as copies, log_file() as log:
        env = environment_for(settings)
        for name, text in request.beside.items():
            Path(copies, name).parent.mkdir(parents=True, exist_ok=True)
            Path(copies, name).write_text(text)
        if request.target:  # A script finds its target from the place where it is stored.
            folder = copies if request.beside else home_of(request.target)
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), env.get("PYTHONPATH")]))
        with subprocess.Popen(
            command, 0, stdin=subprocess.PIPE, stdout=log, stderr=log, env=env, start_new_session=True
        ) as script:
            assert script.stdin
            script.stdin.write(f"{request.source!r}\n".encode())
            status = _waited_for(script, settings.memory_limit * 1e9, time.monotonic() + request.timeout, cancelled)
            with contextlib.suppress(OSError):  # With whatever it started.
                os.killpg(script.pid, signal.SIGKILL)
        if cancelled.is_set():
            raise Cancelled
        log.seek(max(0, log.seek(0, 2) - (1 << 16)))
        return ScriptRun(status, without_paths(log.read().decode(errors="replace")))


def _waited_for(
    script: subprocess.Popen[bytes], memory: float, deadline: float, cancelled: threading.Event
) -> int | None:
    while script.poll() is None and time.monotonic() < deadline and not cancelled.wait(0.02):
        if resident_bytes(script.pid) > memory:
            return -signal.SIGKILL
    return script.returncode
