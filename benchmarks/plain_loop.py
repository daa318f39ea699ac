"""The baseline for speed: one `jit` and one run a case, with nothing around them."""

import contextlib
import os
import time
import warnings

import numpy as np

from benchmarks.sessions import fresh_processes
from opsuite.cases.case import Case
from opsuite.program.dtypes import DTYPES
from opsuite.protocol.settings import Settings
from opsuite.workers.process import worker_environment


def start_backend(settings: Settings, lane: int = 0) -> None:
    """In a fresh process."""
    os.environ.update(worker_environment(settings), TF_CPP_MIN_LOG_LEVEL="2")
    warnings.simplefilter("ignore")
    from opsuite.device import backend

    backend.start(settings, lane)


def arrays_for(case: Case) -> dict[str, np.ndarray]:
    random = np.random.default_rng(case.seed)
    inputs = case.plan.reference.inputs
    return {
        name: np.asarray(random.integers(0, 3, spec.type.shape)).astype(DTYPES[spec.type.dtype].numpy)
        for name, spec in inputs.items()
    }


def ran(case: Case) -> None:
    from opsuite.subjects.executable import CaseExecutable

    executable = CaseExecutable(case)
    arrays = arrays_for(case)
    with executable.defined(arrays):
        executable.results(arrays)


def _loop(settings: Settings, lane: int, cases: list[Case]) -> float:
    start_backend(settings, lane)
    from jax.errors import JaxRuntimeError

    started = time.monotonic()
    for case in cases:
        # A GPU's autotuner may choose a kernel that fails, though the case passed without it.
        with contextlib.suppress(JaxRuntimeError):
            ran(case)
    return time.monotonic() - started


def run(settings: Settings, count: int, cases: list[Case]) -> float:
    """In `count` fresh processes. Returns the longest time that one took once its backend had started."""
    with fresh_processes(count) as processes:
        return max(processes.map(_loop, [settings] * count, range(count), (cases[i::count] for i in range(count))))
