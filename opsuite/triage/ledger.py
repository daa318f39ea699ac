"""The findings of one session, kept in step with the database."""

import dataclasses
import threading
from collections.abc import Callable
from typing import Any

from opsuite.database.catalogue import catalogue
from opsuite.database.finding import Finding
from opsuite.database.store import Database


@dataclasses.dataclass
class Tally:
    finding: Finding
    count: int
    first_seen: float
    recorded: int = 0
    """How much of `count` is in sightings already."""


class Ledger:
    """A failed write is said once and remembered; the session goes on, with its findings in memory."""

    def __init__(self, database: Database, environment: dict[str, Any], warn: Callable[[str], None]):
        self.database, self.environment, self.warn = database, environment, warn
        self.tallies: dict[str, Tally] = {}
        self.unsaved: str | None = None
        self._findings: dict[str, Finding] = {}
        self._lock = threading.RLock()
        self.refresh()
        for line in database.skipped():
            warn(line)

    def refresh(self) -> None:
        """Takes in what other sessions have stored."""
        stored = {f.id: f for f in self.database.findings() if f.backend == self.environment["backend"]}
        with self._lock:
            self._findings = {**self._findings, **stored} if not self.unsaved else {**stored, **self._findings}

    def is_known(self, finding: Finding) -> bool:
        return finding.is_known(self.environment["versions"]["jax"])

    def on_record(self, target: str | None) -> list[Finding]:
        """What a failure on `target` may be: this database's findings, then those of the catalogue."""
        with self._lock:
            own = [finding for finding in self._findings.values() if finding.target == target]
        backend = self.environment["backend"]
        shipped = [f for f in catalogue() if target is None and self.is_known(f) and f.applies_to(backend)]
        adopted = {finding.known.get("catalogue") for finding in own if finding.known}
        return sorted(own, key=lambda finding: not finding.known) + [f for f in shipped if f.id not in adopted]

    def known(self, *targets: str | None) -> list[Finding]:
        """The known faults of these targets. None is `jax.lax`, whose faults show through a target that calls it."""
        return [f for name in dict.fromkeys(targets) for f in self.on_record(name) if self.is_known(f)]

    def has(self, finding: Finding) -> bool:
        return finding.id in self._findings

    def has_examined(self, finding: Finding) -> bool:
        return self.has(finding) and self._findings[finding.id].examined

    def describe(self, finding: Finding, **more: Any) -> dict[str, Any]:
        """For `--json`."""
        reproducer = self.database.report_path(finding, "repro.py")
        return {
            "id": finding.id,
            "op": finding.case.op,
            "verdict": finding.outcome.verdict,
            "known": self.is_known(finding),
            "summary": f"{finding.case.name}: {finding.outcome.summary}",
            "case": finding.case.to_json(),
            "reproducer": str(reproducer) if reproducer.exists() else None,
            "conditions": [dict(condition.needs) for condition in finding.conditions],
            "flaky": bool(finding.flaky),
            "target": finding.target,
            **more,
        }

    def write(self, action: Callable[[], Any]) -> Any:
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
            if finding.shrunk == "no" != stored.shrunk:  # Another session has got further with it.
                return stored
            theirs = {
                "known": stored.known or finding.known,
                "merged": stored.merged,
                "symptoms": stored.symptoms,
                "releases": stored.releases,
            }
            return dataclasses.replace(finding, **theirs)  # type: ignore[arg-type]

        finding = self.write(lambda: self.database.save(finding, change)) or finding
        with self._lock:
            self._findings[finding.id] = finding
            if finding.id in self.tallies:
                self.tallies[finding.id].finding = finding
        return finding

    def drop(self, finding: Finding) -> None:
        """Removes a placeholder that turned out to be another finding."""
        self.write(lambda: self.database.forget(finding, unless_examined=True))
        with self._lock:
            self._findings.pop(finding.id, None)
            self.tallies.pop(finding.id, None)

    def count(self, finding: Finding, seconds: float) -> None:
        with self._lock:
            tally = self.tallies.setdefault(finding.id, Tally(self._findings.get(finding.id, finding), 0, seconds))
            tally.count, tally.first_seen = tally.count + 1, min(tally.first_seen, seconds)

    def record_sightings(self) -> None:
        for tally in list(self.tallies.values()):
            if new := tally.count - tally.recorded:
                finding = tally.finding
                environment = self.environment | {"target": finding.target}
                self.write(lambda: self.database.add_sighting(finding, finding.outcome.verdict, new, environment))  # noqa: B023
                tally.recorded = tally.count
