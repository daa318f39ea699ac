"""Findings that keep failures on disk until they are examined, so that a killed session loses none."""

import dataclasses

from opsuite.database.finding import Finding
from opsuite.triage.failure import kind_of
from opsuite.triage.ledger import Ledger


class Placeholders:
    def __init__(self, ledger: Ledger):
        self._ledger = ledger
        self._made: dict[str, Finding] = {}

    def __contains__(self, finding: Finding) -> bool:
        """Not if another session has examined it meanwhile."""
        return finding.id in self._made and not finding.examined

    def hold(self, finding: Finding) -> Finding:
        self._made[finding.id] = stored = self._ledger.store(finding)
        return stored

    def release(self, finding: Finding) -> None:
        """It is a finding in its own right now."""
        self._made.pop(finding.id, None)

    def standing_for(self, finding: Finding) -> Finding:
        """The unexamined finding of its kind, from this session or an earlier one; else itself, stored."""
        on_record = self._ledger.on_record(finding.target)
        for other in on_record:
            if not other.examined and not other.flaky and kind_of(other) == kind_of(finding):
                return other
        while any(f.id == finding.id for f in on_record):  # It was examined once, and no longer accounts for it.
            finding = dataclasses.replace(finding, id=f"{(int(finding.id, 16) + 1) % 16**10:010x}")
        return self.hold(finding)

    def clear(self) -> None:
        """Removes those under which no failure was counted in the end."""
        for placeholder in self._made.values():
            if placeholder.id not in self._ledger.tallies:
                self._ledger.drop(placeholder)
        self._made = {}
