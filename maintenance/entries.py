"""Adds a finding to the catalogue, and records where each entry's own case fails."""

import argparse
import dataclasses
import functools
import itertools
import json
import re
import tempfile
from collections.abc import Iterator
from typing import Any

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.cases.domain import Domain
from opsuite.cases.inner import holds_within
from opsuite.compilers import SHIPPED
from opsuite.database.catalogue import FOLDER, script_name
from opsuite.database.files import readable_json, write_atomically
from opsuite.database.finding import Elsewhere, Finding, Known, joined, version
from opsuite.database.history import Sighting
from opsuite.database.store import Database, Report
from opsuite.errors import InputError
from opsuite.program import records
from opsuite.program.choices import Choices
from opsuite.results.environment import Environment
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.drawing import draw_case
from opsuite.triage.examination import Examination
from opsuite.triage.identity import Identity, has_symptom, meets_a_rule, reproduces, resembles
from opsuite.triage.ledger import Ledger, applies_to
from opsuite.triage.trials import rerun
from opsuite.workers.pool import WorkerPool

_TRIED_OF_A_FIXED_FAULT = 30


def add(args: argparse.Namespace) -> None:
    source = Database(args.db)
    shipped = Database(FOLDER)
    finding = source.find(args.id)
    rules = tuple(map(Condition, args.where)) or finding.rules
    if not re.fullmatch(r"[a-z0-9-]+", args.name):
        raise InputError(f"the name {args.name!r} must be of small letters, digits and hyphens")
    if any(args.name in (entry.id, *entry.merged) for entry in shipped.findings()) and not args.replace:
        raise InputError(f"there is an entry {args.name} already; --replace overwrites it")
    if finding.reproducer != "verified" or finding.target not in (None, *SHIPPED):
        raise InputError(f"{finding.id} has no verified reproducer on jax.lax or a shipped compiler")
    if finding.case.geometry.is_private:
        raise InputError(f"{finding.id} holds a user's own values")
    if not any(holds_within(rule, finding.case) for rule in rules):
        raise InputError(f"no condition holds of {finding.case.name}")
    if args.kind == "wrong result" and not args.promise:
        raise InputError("a wrong result needs the --promise that it breaks")
    names = "note", "kind", "promise", "same_as", "report", "related", "arguable", "ordinary"
    given = {name: getattr(args, name) for name in names}
    if args.same_as:
        other = shipped.find(args.same_as)
        given["same_as"] = (other.known and other.known.same_as) or other.id
    fixed_in = args.fixed_in or (finding.releases.fixed_in if finding.releases else None)
    known = Known(**given, catalogue=args.name, fixed_in=fixed_in)
    entry = dataclasses.replace(finding, id=args.name, known=known, rules=rules, original=None, others=(), merged=())
    shipped.delete(entry.id)
    shipped.save(entry)
    # A compiler's own commands need neither a script nor a copy of the target.
    files = source.report(finding)
    wanted = ("repro.sh", "module.mlir") if finding.target else ("repro.py",)
    shipped.save_report(entry, Report({name: files[name] for name in wanted}, finding.reproducer))
    for sighting in [s for s in source.sightings(finding) if s.verdict != "pass"][:1]:
        _record(entry, sighting.environment, entry.outcome.verdict)


def merge(name: str, twin_name: str) -> None:
    """Makes one entry of a fault that has one on each of two backends. The twin's name still leads to it."""
    shipped = Database(FOLDER)
    entry, twin = shipped.find_each([name, twin_name])
    backends = [entry.backend, *(other.backend for other in entry.elsewhere)]
    if twin.backend in backends or twin.elsewhere or entry.target or twin.target:
        raise InputError(f"{twin.id} must be a fault of JAX on one backend, and {entry.id} on others")
    elsewhere = Elsewhere(**{field: getattr(twin, field) for field in records.hints(Elsewhere)})
    merged = joined(entry.merged, [twin.id, *twin.merged])
    entry = shipped.update(entry, elsewhere=(*entry.elsewhere, elsewhere), merged=merged)
    shipped.write(f"reports/{entry.id}/{script_name(entry.on(twin.backend))}", shipped.report(twin)["repro.py"])
    for file_name, sighting in shipped.named_sightings(twin).items():
        shipped.add_sighting(entry, sighting, file_name)
    shipped.delete(twin.id)
    for other in shipped.findings():
        if other.known and other.known.same_as == twin.id:
            same_as = None if other.id == entry.id else entry.id
            shipped.update(other, known=dataclasses.replace(other.known, same_as=same_as))


def check(pool: WorkerPool, reword: list[str]) -> Iterator[str]:
    """Runs each entry of the pool's backend. Yields a line wherever the entry says otherwise.

    The entries in `reword` take this release's symptom for one of their own.
    """
    shipped = Database(FOLDER)
    environment = pool.info.environment
    backend = environment.backend
    release = environment.jax
    entries = [entry.on(backend) for entry in shipped.findings()]
    entries = [entry for entry in entries if applies_to(entry, backend) and entry.target == environment.target]
    for entry, outcome in zip(entries, pool.map(lambda entry: rerun(pool, entry, pool.settings.target), entries)):
        if not outcome.checked:
            continue
        if entry.id in reword and outcome.failed and not has_symptom(entry, outcome):
            entry = _reworded(entry, symptoms=(*entry.symptoms, outcome.symptom))
        if entry.id in reword and outcome.signature and entry.signatures:
            entry = _reworded(entry, signatures=joined(entry.signatures, [outcome.signature]))
        shows = reproduces(entry, outcome)
        seen = (sighting.environment for sighting in shipped.sightings(entry))
        older = any(e.backend == backend and version(e.jax) <= version(release) for e in seen)
        _record(entry, environment, outcome.verdict if shows else None)
        if shows and not entry.is_known(release):
            yield f"{entry.id}: fails, though it is recorded as fixed"
        elif not shows and entry.is_known(release) and (older or (outcome.failed and entry.backend == backend)):
            yield f"{entry.id}: {outcome.verdict} {outcome.summary}"
        elif not entry.is_known(release):
            yield from _still_failing(entry, pool, [known for known in entries if known.is_known(release)])


def _reworded(entry: Finding, **changes: Any) -> Finding:
    """Changes what is recorded for the entry's backend, which may be a further one."""

    def change(stored: Finding) -> Finding:
        if stored.backend == entry.backend:
            return dataclasses.replace(stored, **changes)
        elsewhere = (
            dataclasses.replace(other, **changes) if other.backend == entry.backend else other
            for other in stored.elsewhere
        )
        return dataclasses.replace(stored, elsewhere=tuple(elsewhere))

    return Database(FOLDER).save(entry, change).on(entry.backend)


def examine(pool: WorkerPool, names: list[str], seconds: float) -> Iterator[str]:
    """Works out the case, the condition, the signatures and the blame of entries again. Their rules stay."""
    shipped = Database(FOLDER)
    with tempfile.TemporaryDirectory() as folder:
        ledger = Ledger(Database(folder), pool.info.environment, print)
        examination = Examination(pool, ledger, Identity(pool, ledger), seconds, pool.settings.target)
        for entry in map(shipped.find, names):
            if entry.elsewhere:
                yield f"{entry.id}: left as it is, since it is recorded on several backends"
                continue
            if not has_symptom(entry, outcome := rerun(pool, entry, pool.settings.target)):
                yield f"{entry.id}: {outcome.verdict} {outcome.summary}"
                continue
            found = examination.blamed(examination.shrunk(dataclasses.replace(entry, outcome=outcome)))
            found = examination.reported(ledger.store(found))
            if found.reproducer != "verified" or not meets_a_rule(entry, found.case):
                yield f"{entry.id}: left as it is, since it now shrinks to {found.case.name} ({found.reproducer})"
                continue
            signatures = joined(entry.signatures, found.signatures)
            new = dataclasses.replace(found, rules=entry.rules, signatures=signatures, original=None)
            shipped.save(new, lambda _, new=new: new)  # type: ignore[misc]
            shipped.save_report(new, Report({"repro.py": ledger.database.report(found)["repro.py"]}, found.reproducer))


def _still_failing(entry: Finding, pool: WorkerPool, current: list[Finding]) -> Iterator[str]:
    """One case that passes does not show that a fault is fixed, so this tries others under its condition."""
    meeting = (case for case in _drawn() if meets_a_rule(entry, case))
    near = list(itertools.islice(meeting, _TRIED_OF_A_FIXED_FAULT))
    for case, outcome in zip(near, pool.map(pool.run, near)):
        if resembles(entry, case, outcome) and not any(resembles(known, case, outcome) for known in current):
            yield f"{entry.id}: recorded as fixed, but this fails: {json.dumps(case.to_json())}"
            return


@functools.cache
def _drawn() -> list[Case]:
    cases = (draw_case(Choices.seeded("fixed", index), Domain(), Bounds()) for index in range(20_000))
    return [case for case in cases if case and case.plan.reference.work < 10**5]


def _record(entry: Finding, environment: Environment, verdict: str | None) -> None:
    """Keeps one sighting for each backend and release on which the entry fails."""
    path = FOLDER / "sightings" / entry.id / f"{environment.backend}-{environment.jax}.json"
    if not verdict:
        path.unlink(missing_ok=True)
    elif not path.exists():
        sighting = Sighting(environment=environment, verdict=verdict, count=1)
        write_atomically(path, readable_json(sighting.to_json()) + "\n")
