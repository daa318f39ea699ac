"""The text of docs/known-faults.md."""

import dataclasses
from pathlib import Path

from opsuite.database.catalogue import FOLDER, script_name
from opsuite.database.finding import Finding, Known, version
from opsuite.database.store import Database

PAGE = Path(__file__).parents[1] / "docs/known-faults.md"
SILENT = "wrong result"
KINDS = {
    SILENT: "Silent wrong results",
    "crash": "Crashes and hangs",
    "error": "Errors on valid input, and invalid input accepted",
    "ugly refusal": "Refused with an unclear error",
    "unspecified": "Surprising, but not promised otherwise",
}
_ARGUABLE = "Deliberate or arguable"
_PLACES = {"cpu": "XLA CPU", "gpu": "XLA GPU", "iree": "IREE"}
_INTRODUCTION = """\
# Known faults

These faults of JAX, XLA and IREE ship with opsuite, so that a run tells old from new. `python -m maintenance page`
writes this page from `opsuite/database/known`. Each name links a script that failed in a fresh process, and that needs
only JAX and NumPy, or IREE's own commands. `opsuite explain NAME` gives an entry's smallest case, its symptom and the
rules that match it, and writes a report. `opsuite catalogue` says which of them your backend has. In your own program,
kernel or file of shapes, a run that finds one of these faults fails until you [accept it](database.md#known-faults).

**Ordinary code could meet {ordinary} of the {silent} current silent faults.** That count leaves out what is fixed, and
what is [deliberate or arguable](#deliberate-or-arguable). The others are exotic: they need a rare dtype, an unusual
geometry or argument, or an index out of range. A language model made these judgements and widened the rules, and no
maintainer has confirmed them.

"Current" means not known to be fixed. A GPU has run only the releases that an entry names, so a fault of its compiler
or libraries may have been fixed since. An indented entry is believed to have the cause of the one above it, and is not
counted again. Few causes have been traced in XLA's source, so the true counts may be lower still. The trackers of JAX
and XLA were searched for most symptoms, up to September 2026; an entry without a link may still have been reported.
The table counts a fault under each backend that has it.
"""


@dataclasses.dataclass(frozen=True)
class _Entry:
    finding: Finding
    known: Known
    releases: dict[str, list[str]]
    """Those on which its case fails, by device."""
    places: set[str]
    """Those of `_PLACES`."""


@dataclasses.dataclass(frozen=True)
class _Fault:
    """The entries that are believed to have one cause."""

    entries: list[_Entry]
    """The one that the others name comes first."""

    @property
    def section(self) -> str:
        """That of its gravest entry."""
        if self.entries[0].known.arguable:
            return _ARGUABLE
        return KINDS[min((str(entry.known.kind) for entry in self.entries), key=list(KINDS).index)]

    @property
    def current(self) -> list[_Entry]:
        return [entry for entry in self.entries if not entry.known.fixed_in]

    @property
    def ordinary(self) -> list[_Entry]:
        """Its current entries that ordinary code could meet, and that go wrong as its section says."""
        gravest = (entry for entry in self.current if KINDS[str(entry.known.kind)] == self.section)
        return [entry for entry in gravest if entry.known.ordinary]


def _entry(database: Database, finding: Finding) -> _Entry:
    releases: dict[str, set[str]] = {}
    places = set()
    for environment in (sighting.environment for sighting in database.sightings(finding)):
        device = "CPU" if environment.backend == "cpu" else " ".join(environment.device.split()[1:2])
        releases.setdefault(device, set()).add(environment.versions[finding.target or "jax"])
        places.add(finding.target or environment.backend)
    in_order = {device: sorted(releases[device], key=version) for device in sorted(releases)}
    return _Entry(finding, finding.known or Known(""), in_order, places)


def _faults() -> list[_Fault]:
    database = Database(FOLDER)
    entries = {finding.id: _entry(database, finding) for finding in database.findings()}
    faults = {name: _Fault([entry]) for name, entry in entries.items() if not entry.known.same_as}
    for entry in entries.values():
        if entry.known.same_as:
            faults[entry.known.same_as].entries.append(entry)
    return list(faults.values())


def _link(finding: Finding) -> str:
    return f"[{finding.id}](../opsuite/database/known/reports/{finding.id}/{script_name(finding)})"


def _line(entry: _Entry) -> str:
    known = entry.known
    package = entry.finding.target or "jax"
    seen = "; ".join(f"{device}, {package} {', '.join(releases)}" for device, releases in entry.releases.items())
    sentences = [f"{_link(entry.finding)}: {known.note}.", f"Seen on {seen}."]
    if known.fixed_in:
        sentences.append(f"**Fixed in {known.fixed_in}.**")
    if known.promise:
        sentences.append(f"Promise: {known.promise}.")
    if known.arguable:
        sentences.append(f"But {known.arguable}.")
    if known.report:
        sentences.append(f"[Public report]({known.report}).")
    if known.related:
        sentences.append(f"[A related report]({known.related}).")
    return " ".join(sentences)


def _section(title: str, faults: list[_Fault]) -> str:
    lines = [f"## {title}", ""]
    for fault in sorted(faults, key=lambda fault: not fault.current):
        first, *others = fault.entries
        lines += [f"- {_line(first)}", *(f"  - {_line(entry)}" for entry in others)]
    return "\n".join(lines)


def _counts(sections: dict[str, list[_Fault]]) -> str:
    heads = ["kind", "current", "ordinary", *(f"on {name}" for name in _PLACES.values()), "fixed"]
    rows = [heads, ["---"] * len(heads)]
    for title, faults in sections.items():
        current = [fault for fault in faults if fault.current]
        places = [place for fault in current for place in set().union(*(entry.places for entry in fault.current))]
        ordinary = [fault for fault in current if fault.ordinary]
        counts = [len(current), len(ordinary), *map(places.count, _PLACES), len(faults) - len(current)]
        rows.append([title, *map(str, counts)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _ordinary(faults: list[_Fault]) -> str:
    lines = ["## Faults that an ordinary model could meet", "", "| entry | kind | what goes wrong |", "|---|---|---|"]
    for entry in (fault.ordinary[0] for fault in faults if fault.ordinary):
        lines.append(f"| {_link(entry.finding)} | {entry.known.kind} | {entry.known.note} |")
    return "\n".join(lines)


def page() -> str:
    faults = _faults()
    sections = {title: [fault for fault in faults if fault.section == title] for title in (*KINDS.values(), _ARGUABLE)}
    silent = [fault for fault in sections[KINDS[SILENT]] if fault.current]
    ordinary = [fault for fault in silent if fault.ordinary]
    parts = [
        _INTRODUCTION.format(ordinary=len(ordinary), silent=len(silent)).strip(),
        _counts(sections),
        _ordinary([fault for section in sections.values() for fault in section]),
        *(_section(title, section) for title, section in sections.items()),
    ]
    return "\n\n".join(parts) + "\n"
