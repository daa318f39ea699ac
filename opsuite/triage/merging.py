"""Decides whether a finding that has just been shrunk is one on record after all."""

import dataclasses

from opsuite.cases.case import Case
from opsuite.database.finding import Finding
from opsuite.triage.failure import kind_of
from opsuite.triage.ledger import Ledger
from opsuite.triage.matching import agrees, same_stage
from opsuite.triage.placeholders import Placeholders


def merged(finding: Finding, ledger: Ledger, placeholders: Placeholders) -> Finding:
    """The finding on record that this one turns out to be, with what is now known; else itself."""
    ledger.refresh()
    for other in ledger.on_record(finding.target):
        if other.id == finding.id:  # An earlier session may have left cases there to examine.
            finding = dataclasses.replace(finding, others=_outside(finding, other))
            continue
        if other in placeholders or other.flaky or not other.shows_as(finding.outcome):
            continue
        if agrees(other, finding.case, finding.outcome) and other.examined:
            return other if ledger.has(other) else adopted(finding, other)
        if other.known or not (agrees(finding, other.case, other.outcome) or same_stage(finding, other)):
            continue
        if not other.examined:  # An earlier session had no time for it.
            return dataclasses.replace(finding, id=other.id, others=_outside(finding, other))
        new = (condition for condition in finding.conditions if condition not in other.conditions)
        return dataclasses.replace(other, conditions=(*other.conditions, *new))
    return finding


def merged_flaky(finding: Finding, ledger: Ledger) -> Finding:
    """Nothing tells apart the flaky failures of one kind, so they share a finding."""
    for earlier in ledger.on_record(finding.target):
        if earlier.flaky and kind_of(earlier) == kind_of(finding):
            return earlier.with_other(finding.case)
    return finding


def adopted(finding: Finding, shipped: Finding) -> Finding:
    """A finding of this database that the catalogue accounts for."""
    return dataclasses.replace(
        finding,
        target=None,
        known=shipped.known,
        conditions=shipped.conditions,
        blame=finding.blame or shipped.blame,
        releases=shipped.releases,
        symptoms=tuple(s for s in (shipped.outcome.symptom, *shipped.symptoms) if s != finding.outcome.symptom),
    )


def _outside(finding: Finding, earlier: Finding) -> tuple[Case, ...]:
    return tuple(case for case in earlier.others if not agrees(finding, case, earlier.outcome))
