"""The branches that a case takes through a target's own Python, where it picks a kernel or a special path."""

import contextlib
import functools
import sys
import sysconfig
import types
from collections.abc import Iterator
from pathlib import Path

import jax
import ml_dtypes
import numpy as np

import opsuite

# JAX's branches are too many, and lead to no code of the target's.
_FOREIGN = tuple(f"{Path(package.__file__ or '').parent}/" for package in (jax, ml_dtypes, np, opsuite))
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


@functools.cache
def _is_own(filename: str) -> bool:
    installed = "site-packages" in filename or "dist-packages" in filename
    return not (filename.startswith(("<", *_FOREIGN)) or (filename.startswith(_STANDARD_LIBRARY) and not installed))


@contextlib.contextmanager
def watched_branches() -> Iterator[set[str]]:
    """It stays empty before Python 3.12, or where another tool is measuring coverage."""
    taken: set[str] = set()
    if sys.version_info < (3, 12) or sys.monitoring.get_tool(sys.monitoring.COVERAGE_ID):
        yield taken
        return
    monitoring, tool = sys.monitoring, sys.monitoring.COVERAGE_ID

    def on_branch(code: types.CodeType, source: int, destination: int) -> object:
        if not _is_own(code.co_filename):
            return monitoring.DISABLE
        taken.add(f"{code.co_filename}:{code.co_firstlineno} {source} {destination}")
        return None

    monitoring.use_tool_id(tool, "opsuite")
    monitoring.register_callback(tool, monitoring.events.BRANCH, on_branch)
    monitoring.set_events(tool, monitoring.events.BRANCH)
    try:
        yield taken
    finally:
        monitoring.set_events(tool, 0)
        monitoring.free_tool_id(tool)
