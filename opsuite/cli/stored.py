"""Findings and entries of the catalogue as a source of cases."""

from collections.abc import Sequence
from pathlib import Path

from opsuite.database.catalogue import by_name, find
from opsuite.database.finding import Finding
from opsuite.database.store import check_id
from opsuite.datasets import DATASETS
from opsuite.engine.setup import database_from
from opsuite.errors import InputError
from opsuite.options import SharedOptions


def stored_findings(shared: SharedOptions, names: Sequence[str]) -> tuple[list[Finding], list[str]]:
    """The findings and the entries of the catalogue that are named, and the other names."""
    database = database_from(shared)
    stored = database.findings()
    found = []
    others = []
    for name in names:
        check_id(name)
        is_id = any(id.startswith(name) for finding in stored for id in (finding.id, *finding.merged))
        if name in DATASETS or Path(name).exists() or not (is_id or name in by_name()):
            others.append(name)
        else:
            found.append(find(database, name, stored))
            if found[-1].withheld:
                raise InputError(f"{found[-1].id} needs a user's own values, and its private part is not here")
    return found, others
