"""Cases a second of `opsuite fuzz`, start-up included, beside a plain loop over the same cases.

The loop only compiles each case and runs it once. It takes the cases that passed, since a crash would end it. The limit
is that loop on every core, under the session's compiler settings. The baseline is that loop in one process, under the
default setting, on a sample.
"""

import argparse
import dataclasses
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import plain_loop, table
from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import DEFAULT
from opsuite.errors import CannotRun, InputError
from opsuite.expected.baseline import Baseline
from opsuite.protocol.settings import Settings
from opsuite.results.outcome import PASSES

_SAMPLE = 60


def _session(settings: Settings, count: int, only: str) -> tuple[float, list[Case]]:
    """The rate, and the cases that passed. The time ends with the last case, and failures are confirmed meanwhile."""
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder, "record")
        summary = Path(folder, "summary")
        command = [sys.executable, "-m", "opsuite", "fuzz", f"--cases={count}", "--seed=1", "--shrink-time=0"]
        command += [f"--backend={settings.backend}", f"--workers={settings.lanes}", f"--db={folder}/db"]
        command += [f"--record={record}", f"--json={summary}"]
        if only:
            command.append(f"--op={only}")
        if settings.fast_compile:
            command.append("--fast-compile")
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode > 1:
            raise CannotRun(done.stdout + done.stderr)
        passed = [case for case, verdict in Baseline(record).verdicts.items() if verdict in PASSES]
        return count / json.loads(summary.read_text())["seconds"], [x for x in passed if not x.context.mistake]


def _loop(settings: Settings, processes: int, cases: list[Case]) -> float:
    started = time.monotonic()
    plain_loop.run(settings, processes, cases)
    return len(cases) / (time.monotonic() - started)


def _by_default(case: Case) -> Case:
    return dataclasses.replace(case, context=dataclasses.replace(case.context, compiler_setting=DEFAULT))


def run(args: argparse.Namespace) -> dict:
    settings = args.settings
    rounds = []
    if settings.python:
        raise InputError("speed takes no --python, since the plain loop runs under this interpreter")
    for _ in range(args.rounds):  # They take turns, since a machine's speed drifts.
        own, cases = _session(settings, args.cases or 800, args.only)
        sample = [_by_default(case) for case in cases[:: max(1, len(cases) // _SAMPLE)]]
        rounds.append((len(sample) / plain_loop.run(settings, 1, sample), _loop(settings, settings.lanes, cases), own))
    rates = dict(zip(("baseline", "limit", "opsuite"), map(statistics.mean, zip(*rounds))))
    rows = [[name, rate, rate / rates["baseline"], f"{rate / rates['limit']:.0%}"] for name, rate in rates.items()]
    table.show(["", "cases/s", "x baseline", f"of the limit ({settings.lanes} processes)"], rows)
    return {"cases_per_second": rates}
