"""The faults of JAX and XLA that ship with opsuite, in the format of any other database."""

import difflib
import functools
import os
from collections.abc import Mapping
from pathlib import Path

from opsuite.database.finding import Finding
from opsuite.database.store import Database
from opsuite.errors import InputError

FOLDER = Path(__file__).parent / "known"


@functools.cache
def shipped() -> tuple[Finding, ...]:
    return tuple(Database(FOLDER).findings())


def catalogue() -> tuple[Finding, ...]:
    """Empty where `OPSUITE_NO_CATALOGUE` is set."""
    return () if os.environ.get("OPSUITE_NO_CATALOGUE", "") not in ("", "0") else shipped()


@functools.cache
def by_name() -> Mapping[str, Finding]:
    """Also by each name that an entry has had."""
    return {name: entry for entry in shipped() for name in (entry.id, *entry.merged)}


def named(name: str) -> Finding:
    if name not in by_name():
        near = difflib.get_close_matches(name, by_name(), 1)
        hint = f"did you mean {near[0]}?" if near else "docs/known-faults.md lists them"
        raise InputError(f"the catalogue has no entry {name!r:.60}; {hint}")
    return by_name()[name]


def script_name(entry: Finding) -> str:
    """Of the file that shows the entry on its backend, which may be a further one."""
    if entry.target:
        return "repro.sh"
    is_further = any(other.backend == entry.backend for other in entry.elsewhere)
    return f"{entry.backend}/repro.py" if is_further else "repro.py"


def find(database: Database, name: str, among: list[Finding] | None = None) -> Finding:
    """A finding by the start of its id, or else an entry by its whole name."""
    among = database.findings() if among is None else among
    if name in by_name() and not any(name in (finding.id, *finding.merged) for finding in among):
        return by_name()[name]
    return database.find(name, among)


def is_shipped(finding: Finding) -> bool:
    """Whether it is an entry itself, and not a database's copy of one."""
    return by_name().get(finding.id) is finding
