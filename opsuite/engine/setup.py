"""From the shared options to settings, a database and a pool."""

import os
import re
import shutil
from pathlib import Path

from opsuite.cases.limits import MAX_ELEMENTS, MAX_WORK
from opsuite.database.store import Database
from opsuite.errors import InputError
from opsuite.expected.xfail import ExpectedFailures, Preamble, check_refusals
from opsuite.options import SharedOptions
from opsuite.program.assumptions import Assumptions
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target
from opsuite.workers.pool import WorkerPool


def settings_from(shared: SharedOptions) -> Settings:
    python = shared.python
    if python and shared.jax:
        raise InputError("--python and --jax exclude each other")
    if python and not shutil.which(python):
        raise InputError(f"--python {python} is not a program")
    if shared.jax:
        from opsuite.releases.environments import python_for

        python = python_for(shared.jax, "cpu" if shared.lower_only else shared.backend)
    if shared.target and shared.target.endswith(".py") and not Path(shared.target).is_file():
        raise InputError(f"the target {shared.target} is not a file")
    if shared.target and Path(shared.target).suffix not in ("", ".py") and Path(shared.target).is_file():
        raise InputError(f"the target {shared.target} is a file, but its name does not end in .py")
    if shared.reference and not (shared.reference.endswith(".py") and Path(shared.reference).is_file()):
        raise InputError(f"--reference {shared.reference} is not a Python file")
    if shared.reference and (shared.ray or not shared.target):
        raise InputError("--reference needs a kernel's file as the --target, and does not work with --ray")
    if not re.fullmatch(r"\w+", shared.backend):
        raise InputError(f"--backend {shared.backend!r} is not a platform's name")
    check_refusals(shared.refusal, "--refusal")
    xfail = expected_failures(shared)
    preamble = xfail.preamble if xfail else Preamble()
    assume = tuple(dict.fromkeys([*preamble.assume, *shared.assume]))
    Assumptions().switched(assume)
    return Settings(
        backend=shared.backend,
        target=Target.named(shared.target, shared.reference) if shared.target else None,
        python=python and str(python),
        workers=shared.workers,
        timeout=shared.timeout,
        exclusive=shared.exclusive,
        lower_only=shared.lower_only,
        fast_compile=shared.fast_compile,
        max_elements=shared.max_elements or MAX_ELEMENTS,
        max_work=shared.max_work or MAX_WORK,
        max_memory=shared.max_memory,
        refusals=tuple(dict.fromkeys([*preamble.refusals, *shared.refusal])),
        assume=assume,
    )


def expected_failures(shared: SharedOptions) -> ExpectedFailures | None:
    if shared.xfail and Path(shared.xfail).is_fifo():
        raise InputError(f"--xfail {shared.xfail} is a pipe; give a file, since it is read more than once")
    return ExpectedFailures.read(shared.xfail) if shared.xfail else None


def database_from(shared: SharedOptions) -> Database:
    """Under Bazel, or in a tree that cannot be written, new findings go to the test's undeclared outputs."""
    undeclared = os.environ.get("TEST_UNDECLARED_OUTPUTS_DIR")
    return Database(shared.db, shared.outputs or (Path(undeclared) / "opsuite" if undeclared else None))


def pool_from(shared: SharedOptions, settings: Settings | None = None) -> WorkerPool:
    settings = settings or settings_from(shared)
    if shared.ray:
        from opsuite.workers.cluster import cluster_pool

        return cluster_pool(settings, shared.ray)
    return WorkerPool(settings)
