"""Makes findings one: duplicates in a database, or those of another database, as after a sharded run."""

import collections
import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Sequence

from opsuite.database.finding import VERIFIED, Finding, joined
from opsuite.database.store import Database, Report
from opsuite.triage.identity import meets_a_rule, reproduces, resembles

_GENERATED = {"repro.py", "repro.sh", "module.mlir", "module.hlo", "report.md"}


def merge(database: Database, kept: Finding, duplicates: Sequence[Finding]) -> Finding:
    """Records that `duplicates` are the same fault as `kept`, and deletes them."""
    kept = database.save(kept, functools.partial(_absorbing, duplicates=duplicates, may_widen=True))
    for duplicate in duplicates:
        sightings = database.named_sightings(duplicate)
        for name, sighting in sightings.items():
            database.add_sighting(kept, sighting, name)
        if sightings and not duplicate.withheld:  # So that `replay` still runs its case.
            latest = list(sightings.values())[-1]
            database.add_sighting(kept, dataclasses.replace(latest, count=0, cases=(duplicate.case,)))
        database.delete(duplicate.id)
    return kept


def take_in(database: Database, source: Database) -> tuple[int, int]:
    """Returns how many findings were new, and how many were there already. Doing it twice changes nothing."""
    here = _Index(database.findings())
    arrivals: dict[str, list[Finding]] = collections.defaultdict(list)
    incoming = source.findings()
    new = 0
    originals: dict[str, Finding] = {}
    for original in incoming:
        finding = here.with_free_id(original)
        originals[finding.id] = original
        same = here.same_as(finding)
        if not same:
            here.add(finding)
            new += 1
        arrivals[(same or finding).id].append(finding)
    for id, duplicates in arrivals.items():
        kept = database.save(here.by_id[id], functools.partial(_absorbing, duplicates=duplicates, may_widen=False))
        for duplicate in (originals[each.id] for each in duplicates):
            for name, sighting in source.named_sightings(duplicate).items():
                database.add_sighting(kept, sighting, name)
            if duplicate.case == kept.case and not kept.reproducer and (report := _report_of(duplicate, source)):
                kept = database.save_report(kept, report)
    for name, run in source.named_runs().items():
        database.add_run(run, name)
    return new, len(incoming) - new


def _report_of(finding: Finding, source: Database) -> Report | None:
    files = source.report(finding)
    if not files or (finding.reproducer == VERIFIED and "repro.py" not in files):
        return None
    # Releases put a target's sources beside the script, or into it if the target had no file.
    has_sources = bool(files.keys() - _GENERATED) or bool(finding.target and not finding.target_source)
    return Report(files, finding.reproducer, finding.private_report or has_sources)


def _absorbing(stored: Finding, duplicates: Sequence[Finding], may_widen: bool) -> Finding:
    """Only the user's own merge `may_widen` what they accepted."""
    for duplicate in duplicates:
        is_further = duplicate.id == stored.id and stored.shrunk == "no" and duplicate.shrunk != "no"
        if (is_further and not stored.known) or (stored.withheld[:1] == (duplicate.case.id,)):
            stored = _with_case_of(duplicate, stored)
    widening = [each for each in duplicates if may_widen or each.known or not stored.known]
    signatures = [signature for each in widening for signature in each.signatures]
    if signatures and not stored.signatures:
        signatures.insert(0, stored.outcome.signature)
    ids = (id for each in duplicates for id in (each.id, *each.merged))
    symptoms = (symptom for each in widening for symptom in (each.outcome.symptom, *each.symptoms))
    return dataclasses.replace(
        stored,
        merged=joined(stored.merged, ids, but=stored.id),
        rules=joined(stored.rules, itertools.chain.from_iterable(each.rules for each in widening)),
        signatures=joined(stored.signatures, signatures, but=""),
        conditions=joined(stored.conditions, itertools.chain.from_iterable(each.conditions for each in widening)),
        symptoms=joined(stored.symptoms, symptoms, but=stored.outcome.symptom),
        others=joined(stored.others, itertools.chain.from_iterable(each.others for each in duplicates)),
        known=next((each.known for each in (stored, *duplicates) if each.known), None),
    )


def _with_case_of(other: Finding, stored: Finding) -> Finding:
    """The same finding, which elsewhere has been shrunk or still has its private part."""
    kept = {name: getattr(stored, name) for name in ("id", "known", "merged", "symptoms", "others", "releases")}
    return dataclasses.replace(other, **kept)


class _Index:
    """Findings by what another must share with them to be the same, so that not every pair is compared."""

    def __init__(self, findings: Sequence[Finding]):
        self.by_id: dict[str, Finding] = {}
        self._by_key: dict[tuple[object, ...], list[Finding]] = collections.defaultdict(list)
        for finding in findings:
            self.add(finding)

    def add(self, finding: Finding) -> None:
        self.by_id[finding.id] = finding
        names = [finding.id, *finding.merged, finding.case.id]
        if finding.rules or finding.outcome.specific:
            names += [finding.outcome.symptom, *finding.symptoms]
        for name in names:
            self._by_key[finding.backend, finding.target, name].append(finding)

    def with_free_id(self, finding: Finding) -> Finding:
        """An id comes from the case that first failed, and two faults may have been met in the same one."""
        own = self.by_id.get(finding.id)
        if not own or own.catalogue or own.withheld or finding.withheld or "no" in (own.shrunk, finding.shrunk):
            return finding
        if meets_a_rule(own, finding.case) or meets_a_rule(finding, own.case):
            return finding
        digest = hashlib.sha256(f"{finding.id} {finding.case.id}".encode()).hexdigest()
        return dataclasses.replace(finding, id=digest[: len(finding.id)])

    def same_as(self, finding: Finding) -> Finding | None:
        place = finding.backend, finding.target
        if same_id := self._by_key[*place, finding.id]:
            return same_id[0]
        alike = itertools.chain(self._by_key[*place, finding.case.id], self._by_key[*place, finding.outcome.symptom])
        return next((own for own in alike if _absorbs(own, finding)), None)


def _absorbs(own: Finding, incoming: Finding) -> bool:
    if own.withheld or incoming.withheld:  # The case that stands in for its own shows nothing.
        return False
    if own.case == incoming.case:
        return reproduces(own, incoming.outcome)
    # Merging would make `own` known, which needs the known fault to account for it too.
    excused = not incoming.known or bool(own.known) or resembles(incoming, own.case, own.outcome)
    return excused and resembles(own, incoming.case, incoming.outcome)
