"""Findings and entries of the catalogue as a source of cases."""

from collections.abc import Sequence
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.database.catalogue import by_name, find
from opsuite.datasets import DATASETS
from opsuite.options import SharedOptions
from opsuite.session.setup import database_from


def stored_cases(shared: SharedOptions, names: Sequence[str]) -> tuple[list[Case], list[str]]:
    """The cases of the findings and the entries of the catalogue that are named, and the other names."""
    database = database_from(shared)
    stored, cases, others = database.findings(), [], []
    for name in names:
        is_id = any(id.startswith(name) for finding in stored for id in (finding.id, *finding.merged))
        if name in DATASETS or Path(name).exists() or not (is_id or name in by_name()):
            others.append(name)
        else:
            cases.append(find(database, name, stored).case)
    return cases, others
