"""From the shared options to settings, a domain, a database and a pool."""

import argparse
import os
import re
import shutil
from pathlib import Path

from opsuite.cases.domain import Domain
from opsuite.cases.limits import MAX_ELEMENTS, MAX_WORK
from opsuite.database.store import Database
from opsuite.errors import InputError
from opsuite.ops.base import CONTEXTS
from opsuite.program.assumptions import Assumptions
from opsuite.program.dtypes import DTYPES, canonical, with_accumulators
from opsuite.runner.pool import Pool
from opsuite.runner.settings import Settings
from opsuite.session.xfail import ExpectedFailures


def settings_from(args: argparse.Namespace) -> Settings:
    python = args.python
    if python and args.jax:
        raise InputError("--python and --jax exclude each other")
    if python and not shutil.which(python):
        raise InputError(f"--python {python} is not a program")
    if args.jax:
        from opsuite.releases.environments import python_for

        python = python_for(args.jax, "cpu" if args.lower_only else args.backend)
    if args.target and args.target.endswith(".py") and not Path(args.target).is_file():
        raise InputError(f"the target {args.target} is not a file")
    if not re.fullmatch(r"\w+", args.backend):
        raise InputError(f"--backend {args.backend!r} is not a platform's name")
    for pattern in args.refusal:
        try:
            re.compile(pattern)
        except re.error as error:
            raise InputError(f"--refusal {pattern!r}: {error}") from None
    assume = tuple(dict.fromkeys([*expected_failures(args).assume, *args.assume]))
    Assumptions().switched(assume)
    return Settings(
        backend=args.backend,
        target=args.target,
        python=python and str(python),
        workers=args.workers,
        timeout=args.timeout,
        exclusive=args.exclusive,
        lower_only=bool(args.lower_only),
        fast_compile=bool(args.fast_compile),
        max_elements=args.max_elements or MAX_ELEMENTS,
        max_work=args.max_work or MAX_WORK,
        max_memory=args.max_memory,
        refusals=tuple(args.refusal),
        assume=assume,
    )


def expected_failures(args: argparse.Namespace) -> ExpectedFailures:
    return ExpectedFailures.read(args.xfail) if args.xfail else ExpectedFailures()


def domain_from(args: argparse.Namespace) -> Domain:
    """What the filters let through."""
    wanted = [kind for kind in args.context if kind != "none"] if args.context else CONTEXTS
    # Layouts belong to devices, and an export has none.
    unwanted = Domain(contexts=[*args.no_context, *(["layout"] if args.lower_only else [])]).contexts
    contexts = [kind for kind in wanted if kind not in unwanted]
    dtypes = [canonical(name) for name in args.dtype] or list(DTYPES)
    return Domain(dtypes=dtypes, result_dtypes=with_accumulators(dtypes), contexts=contexts)


def database_from(args: argparse.Namespace) -> Database:
    """Under Bazel, or in a tree that cannot be written, new findings go to the test's undeclared outputs."""
    outputs, undeclared = args.outputs, os.environ.get("TEST_UNDECLARED_OUTPUTS_DIR")
    if not outputs and undeclared:
        outputs = Path(undeclared) / "opsuite"
    return Database(args.db, outputs)


def pool_from(args: argparse.Namespace) -> Pool:
    settings = settings_from(args)
    if args.ray:
        from opsuite.runner.cluster import cluster_pool

        return cluster_pool(settings, args.ray)
    return Pool(settings)
