"""rocBLAS's test YAML, and the profile log that `ROCBLAS_LAYER=4` writes.

Each record of the expansion gives one case or is left out under one reason, so the counts add up to upstream's.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from opsuite.errors import CaseError, InputError, require
from opsuite.formats import logs
from opsuite.formats.amd.rocblas import cases
from opsuite.formats.amd.rocblas.loader import flow_mapping
from opsuite.formats.amd.rocblas.records import STORAGE, Arguments, LoggedCalls, records
from opsuite.formats.base import Entry, Note, ReadOptions
from opsuite.ops.gemm.rocblas import TestNames

T = TypeVar("T")

_SECTION = re.compile(r"^(?:Tests|Datatypes|Known bugs)[ \t]*:|^include[ \t]*:.*rocblas", re.MULTILINE)
_BARE_TEST = re.compile(
    r"""^[ \t]*-[ \t]+(?:\{[^\n]*?)?\b(?:rocblas_)?function["']?[ \t]*:[ \t]*["']?(?:rocblas_|gemm)""", re.MULTILINE
)
_LOGGED = re.compile(r"- *\{(?=[^{}\n]*rocblas_function)[^{}\n]*+\}?")
_TIERS = {"quick": "quick", "pre_checkin": "pre-checkin", "nightly": "nightly", "known_bug": "known-bug"}
"""Of each category. The rarer ones, such as `stress` and `multi_gpu`, count as nightly."""


def recognise(path: Path, text: str) -> bool:
    is_log = any(call.endswith("}") for call in _LOGGED.findall(text)) and not re.search("(?m)^include", text)
    return bool(_SECTION.search(text) or (_BARE_TEST.search(text) and not is_log))


def read(path: Path, options: ReadOptions) -> Iterator[Entry]:
    return _in_runs(_read(path, options))


def _in_runs(items: Iterator[T]) -> Iterator[T]:
    """Reads a little ahead. Stages that take turns by the hundred, not by the item, list a file a fifth faster."""
    while run := list(itertools.islice(items, 100)):
        yield from run


class Profile(logs.LineReader):
    """The log goes to stderr, among whatever else the program prints."""

    hints = ("rocblas_function",)
    cached = False

    def __init__(self, path: Path, options: ReadOptions):
        super().__init__(path, options)
        self._calls = LoggedCalls()
        self._names = TestNames()

    def calls(self, line: str) -> list[str]:
        return _LOGGED.findall(line)

    def entries(self, call: str, number: int) -> Iterable[Entry]:
        require(call.endswith("}"), "a logged call must be whole, and on one line")
        stated = flow_mapping(call[call.index("{") + 1 : -1])
        for record in self._calls.records(stated):
            found = _entries(record, self._names, set())
            yield from found
            if not isinstance(found[-1], Note) and any(stated.get(name, 2) == 2 for name in ("alpha", "beta")):
                yield Note("simplified", "a profile log lacks alpha or beta, or has 2 for any but 0, 1 and -1")


def _read(path: Path, options: ReadOptions) -> Iterator[Entry]:
    tiers = {tier.replace("_", "-") for tier in options.tiers} or set(_TIERS.values()) - {"known-bug"}
    if unknown := tiers - set(_TIERS.values()):
        raise InputError(f"unknown tier {min(unknown)!r}; choose from {', '.join(_TIERS.values())}")
    names = TestNames()
    warned = None
    for record in _in_runs(records(path)):
        try:
            for entry in _entries(record, names, tiers):
                yield entry.at(record.where) if isinstance(entry, Note) else entry
        except CaseError as error:
            # One slip in a test may recur in all its thousands of records.
            yield Note("left out" if warned == record.where else "warning", str(error), record.where)
            warned = record.where


def _entries(record: Arguments | Note, names: TestNames, tiers: set[str]) -> list[Entry]:
    if isinstance(record, Note):
        return [record]
    if record.repeated:
        return [Note("left out", "repeats an earlier test, and rocBLAS drops it too")]
    values = record.values
    category = record.values["category"]
    if note := cases.other_function(values["function"]):
        return [note]
    if record.logged:
        values["outofplace"] = values.get("outofplace") or cases.shows_separate_d(values)
    call = cases.call_of(values)
    if not call.has_kernel:
        return [cases.NO_KERNEL]
    label = names(call, category, values["name"])
    if category == "disabled":
        return [Note("left out", "in the category disabled")]
    tier = _TIERS.get(category, "nightly")
    if tier not in tiers and not record.logged:
        return [Note("left out", f"in the tier {tier}, which --tier {tier} selects")]
    notes: list[Note] = []
    if record.logged or category == "bench":
        call, notes = cases.repaired(call, STORAGE, False)
    return [*notes, *cases.entries(call, values, label)]
