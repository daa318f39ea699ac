"""The findings of one session, kept in step with the database."""

import dataclasses
import re
import threading
from collections.abc import Callable
from typing import TypeVar

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.database.catalogue import FOLDER, catalogue, script_name
from opsuite.database.finding import Finding, joined
from opsuite.database.history import Sighting
from opsuite.database.store import Database, Report
from opsuite.results.environment import Environment

T = TypeVar("T")
_CASES_OF_A_SIGHTING = 4


@dataclasses.dataclass
class Tally:
    finding: Finding
    first_seen: float
    count: int = 0
    recorded: int = 0
    """How much of `count` is in sightings already."""
    cases: list[Case] = dataclasses.field(default_factory=list)
    """For the next sighting."""


def applies_to(finding: Finding, backend: str) -> bool:
    """The partitioner is the same on every backend. So are, as the catalogue knows them, tracing and named checks."""
    stage = finding.blame and finding.blame.stage
    shared = finding.id == finding.catalogue and (stage == "tracing" or finding.outcome.specific)
    return finding.backend == backend or stage == "partitioning" or shared


class Ledger:
    """A failed write is said once and remembered; the session goes on, with its findings in memory."""

    def __init__(self, database: Database, environment: Environment, warn: Callable[[str], None]):
        self.database = database
        self.environment = environment
        self.warn = warn
        self.tallies: dict[str, Tally] = {}
        self.rules_seen: list[Condition] = []
        """Of the faults that have been counted."""
        self.unsaved: str | None = None
        self._findings: dict[str, Finding] = {}
        self._shipped = [entry.on(environment.backend) for entry in catalogue() if self.is_known(entry)]
        self._lock = threading.RLock()
        self.refresh()
        for line in database.skipped():
            warn(line)

    def refresh(self) -> None:
        """Takes in what other sessions have stored."""
        with self._lock:
            for finding in self.database.findings():
                if not (self.unsaved and finding.id in self._findings):
                    self._remembered(finding)

    def is_known(self, finding: Finding) -> bool:
        return finding.is_known(self.environment.jax)

    def on_record(self, target: str | None) -> list[Finding]:
        """What a failure on `target` may be: the catalogue's faults, then the accepted findings, then the others."""
        with self._lock:
            own = sorted(self._findings.values(), key=lambda finding: not finding.known)
        return [f for f in (*self._shipped, *own) if f.target == target and applies_to(f, self.environment.backend)]

    def of_other_backends(self) -> list[Finding]:
        """The catalogue's wrong results of JAX that nobody has seen on this backend. Their own cases may show here."""
        wrong = (entry for entry in self._shipped if entry.outcome.verdict == "wrong" and not entry.target)
        return [entry for entry in wrong if not applies_to(entry, self.environment.backend)]

    def unused_id(self, id: str) -> str:
        with self._lock:
            while id in self._findings:
                id = f"{(int(id, 16) + 1) % 16**10:010x}"
        return id

    def adopted(self, finding: Finding) -> Finding:
        """The finding as this database has it. A fault of the catalogue gets a copy there, to hold its sightings."""
        with self._lock:
            if not any(finding is entry for entry in self._shipped):
                return self._findings.get(finding.id, finding)
            backend = self.environment.backend
            for own in self._findings.values():
                if own.catalogue in (finding.id, *finding.merged) and own.backend == backend and self.is_known(own):
                    return own
            is_first = any(entry.id == finding.id and entry.backend == backend for entry in catalogue())
            id = finding.id if is_first else "-".join([finding.id, *re.findall(r"\w+", backend)])
            # It is the catalogue's rules that match, so that a later release of opsuite can correct them.
            copy = self.store(dataclasses.replace(finding, id=id, backend=backend, rules=(), merged=(), elsewhere=()))
        script = Database(FOLDER).report(finding).get(script_name(finding))
        if script and not finding.target and finding.backend == backend:
            return self.store_report(copy, Report({"repro.py": script}, finding.reproducer))
        return copy

    def write(self, action: Callable[[], T]) -> T | None:
        try:
            return action()
        except OSError as error:
            if not self.unsaved:
                self.unsaved = f"cannot write to the database {self.database.outputs}: {error.strerror or error}"
                self.warn(f"{self.unsaved}. Findings are shown in full at the end.")
            return None

    def store(self, finding: Finding) -> Finding:
        """Writes what this session found out. What a user recorded meanwhile stays."""

        def change(stored: Finding) -> Finding:
            if finding.shrunk == "no" and stored.shrunk != "no":  # Another session has got further with it.
                return stored
            known = stored.known or finding.known
            symptoms = joined(stored.symptoms, finding.symptoms)
            place = finding.place or stored.place
            return dataclasses.replace(
                finding, known=known, merged=stored.merged, symptoms=symptoms, releases=stored.releases, place=place
            )

        with self._lock:  # Or two threads could leave the earlier write in memory and the later one on disk.
            return self._remembered(self.write(lambda: self.database.save(finding, change)) or finding)

    def store_report(self, finding: Finding, report: Report) -> Finding:
        with self._lock:
            return self._remembered(self.write(lambda: self.database.save_report(finding, report)) or finding)

    def _remembered(self, finding: Finding) -> Finding:
        self._findings[finding.id] = finding
        if finding.id in self.tallies:
            self.tallies[finding.id].finding = finding
        return finding

    def drop(self, finding: Finding) -> None:
        """Removes an unexamined finding that turned out to be another, unless someone has taken it up."""
        with self._lock:
            self.write(lambda: self.database.forget(finding))
            self._findings.pop(finding.id, None)

    def count(self, finding: Finding, case: Case, seconds: float, sighted: bool) -> None:
        """Unless it is `sighted`, the database is not told of it."""
        with self._lock:
            entries = (entry for entry in self._shipped if finding.catalogue in (entry.id, *entry.merged))
            shipped = [rule for entry in entries for rule in entry.rules]
            self.rules_seen = list(joined(self.rules_seen, [*finding.rules, *shipped]))
            tally = self.tallies.setdefault(finding.id, Tally(finding, seconds))
            tally.count += 1
            if not sighted:
                tally.recorded += 1
            tally.first_seen = min(tally.first_seen, seconds)
            if case not in (finding.case, finding.original, *finding.others, *tally.cases):
                tally.cases = [*tally.cases, case][:_CASES_OF_A_SIGHTING]

    def record_sightings(self) -> None:
        with self._lock:
            for tally in self.tallies.values():
                if new := tally.count - tally.recorded:
                    self.add_sighting(tally.finding, tally.finding.outcome.verdict, new, *tally.cases)
                    tally.recorded = tally.count
                    tally.cases = []

    def add_sighting(self, finding: Finding, verdict: str, count: int, *cases: Case) -> None:
        environment = dataclasses.replace(self.environment, target=finding.target)
        sighting = Sighting(environment=environment, verdict=verdict, count=count, cases=cases)
        self.write(lambda: self.database.add_sighting(finding, sighting))
