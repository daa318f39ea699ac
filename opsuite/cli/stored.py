"""Findings and entries of the catalogue as a source of cases."""

from collections.abc import Sequence
from pathlib import Path

from opsuite.database.catalogue import by_name, find
from opsuite.database.finding import Finding
from opsuite.datasets import DATASETS
from opsuite.engine.setup import database_from
from opsuite.options import SharedOptions


def stored_findings(shared: SharedOptions, names: Sequence[str]) -> tuple[list[Finding], list[str]]:
    """The findings and the entries of the catalogue that are named, and the other names."""
    database = database_from(shared)
    stored, found, others = database.findings(), [], []
    for name in names:
        is_id = any(id.startswith(name) for finding in stored for id in (finding.id, *finding.merged))
        if name in DATASETS or Path(name).exists() or not (is_id or name in by_name()):
            others.append(name)
        else:
            found.append(find(database, name, stored))
    return found, others
