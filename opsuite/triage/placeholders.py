"""Findings that keep failures on disk until they are examined, so that a killed session loses none."""

import dataclasses

from opsuite.database.finding import Finding
from opsuite.triage.failure import kind_of
from opsuite.triage.ledger import Ledger

MAX_OTHERS = 50


class Placeholders:
    def __init__(self, ledger: Ledger):
        self._ledger = ledger
        self._made: dict[str, Finding] = {}

    def __contains__(self, finding: Finding) -> bool:
        return finding.id in self._made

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

    def file(self, finding: Finding) -> Finding:
        """Adds its case to the finding that stands for it."""
        holder = self.standing_for(finding)
        if finding.case == holder.case or len(holder.others) >= MAX_OTHERS:
            return holder
        return self._ledger.store(dataclasses.replace(holder, others=(*holder.others, finding.case)))

    def clear(self) -> None:
        """Removes those under which no failure was counted in the end."""
        for placeholder in self._made.values():
            if placeholder.id not in self._ledger.tallies:
                self._ledger.drop(placeholder)
        self._made = {}
