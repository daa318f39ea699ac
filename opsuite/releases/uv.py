"""Calls uv, which reaches whatever package index the user has set up for it."""

import json
import os
import re
import shutil
import subprocess
import sys

from opsuite.errors import CannotRun

_OLDEST_PYTHON = (3, 11)


class Absent(CannotRun):
    """uv is not installed."""


class Failed(CannotRun):
    """uv ran, and could not do it."""

    @property
    def unsatisfiable(self) -> bool:
        """Whether the index answered and has nothing that fits. Otherwise the network or the disk is at fault."""
        return "No solution found" in str(self)


def program() -> str:
    if found := shutil.which("uv"):
        return found
    try:
        from uv import find_uv_bin

        return os.fspath(find_uv_bin())
    except (ImportError, FileNotFoundError):
        raise Absent("other JAX releases are installed with uv, which was not found: pip install uv") from None


def run(*arguments: str, given: str = "", timeout: float | None = None) -> str:
    # From the root folder, so that the constraints of whatever project the user stands in do not apply.
    command = [program(), "--quiet", "--color=never", "--no-python-downloads", f"--directory={os.sep}", *arguments]
    try:
        done = subprocess.run(command, input=given, capture_output=True, text=True, errors="replace", timeout=timeout)
    except subprocess.TimeoutExpired:
        raise Failed(f"uv did not answer in {timeout:g} s") from None
    if done.returncode:
        words = " ".join(re.sub("[×╰─▶│├]", " ", done.stderr).split()).removeprefix("error: ")
        raise Failed(f"uv: {words[:600] or f'exit status {done.returncode}'}")
    return done.stdout


def resolve(requirements: str, *options: str, timeout: float | None = None) -> str:
    """What would be installed, as text in the format that `options` ask for."""
    command = ("pip", "compile", "-", "--no-header", "--no-annotate", "--only-binary=:all:", *options)
    return run(*command, given=requirements, timeout=timeout)


def pythons() -> dict[str, str]:
    """An installed interpreter for each version of Python that opsuite runs on: this one, then newest first."""
    found = {sys.version_info[:2]: sys.executable}
    for entry in json.loads(run("python", "list", "--only-installed", "--output-format=json")):
        minor = entry["version_parts"]["major"], entry["version_parts"]["minor"]
        if minor >= _OLDEST_PYTHON and (entry["implementation"], entry["variant"]) == ("cpython", "default"):
            found.setdefault(minor, os.path.join(os.sep, entry["path"]))
    return {f"{major}.{minor}": path for (major, minor), path in found.items()}
