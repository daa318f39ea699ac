"""The commands that work on stored findings: explain, findings, accept, forget and merge."""

import argparse
import dataclasses
from pathlib import Path

from opsuite.database import catalogue
from opsuite.database.files import write_json
from opsuite.database.finding import Finding, Known, version
from opsuite.database.folders import PRIVATE
from opsuite.database.store import Database, check_id
from opsuite.engine.setup import database_from, pool_from
from opsuite.errors import CannotRun, InputError, printable, warn
from opsuite.options import SharedOptions
from opsuite.protocol.settings import kind_of
from opsuite.report.findings import command, unshrunk
from opsuite.report.terminal import labelled, plural
from opsuite.results.environment import parsed_label
from opsuite.triage.bug_report import facts, title

_FILES = {
    "Script": "repro.py",
    "Commands": "repro.sh",
    "StableHLO": "module.mlir",
    "HLO": "module.hlo",
    "Report": "report.md",
}


def _completed(args: argparse.Namespace, shared: SharedOptions, database: Database, finding: Finding) -> Finding:
    """The finding with the parts done that its session had no time for, where that can be done here."""
    has_report = database.report_path(finding, "report.md").exists()
    done = finding.shrunk == "fully" and finding.blame and finding.reproducer and has_report and not finding.others
    if finding.flaky or finding.withheld or finding.needs_its_program or done or not shared.shrink_time:
        return finding
    from opsuite.sources.leftovers import without_others
    from opsuite.triage.examination import Examination
    from opsuite.triage.identity import Identity
    from opsuite.triage.ledger import Ledger

    backend, lower_only = parsed_label(finding.backend)
    shared = dataclasses.replace(shared, target=shared.target if finding.target else None, lower_only=lower_only)
    if backend != kind_of(shared.backend) or (finding.target and not shared.target):
        note = " --note ..." if "note" in args else ""
        warn(f"To examine it further: {command(args.command, finding, database, shared)}{note}")
        return finding
    try:
        with pool_from(shared) as pool:
            ledger = Ledger(database, pool.info.environment, warn)
            examination = Examination(pool, ledger, Identity(pool, ledger), shared.shrink_time, pool.settings.target)
            return without_others(examination.completed(finding), pool, ledger, shared.shrink_time)
    except CannotRun as error:
        warn(f"It cannot be examined further here: {error}")
        return finding


def _write_from_catalogue(finding: Finding, database: Database, is_entry: bool) -> None:
    """The report of an entry, or what a database's copy of one still lacks."""
    from opsuite.triage.reporting import files_of_entry

    entry = catalogue.named(finding.catalogue or finding.id).on(finding.backend)
    try:
        for name, text in files_of_entry(entry).items():
            if is_entry or not database.report_path(finding, name).exists():
                database.write(f"reports/{finding.id}/{name}", text)
    except OSError as error:
        warn(f"Its report is not written: {error}")


def explain(args: argparse.Namespace, shared: SharedOptions) -> int:
    database = database_from(shared)
    own = database
    finding = catalogue.find(database, args.id)
    if is_entry := catalogue.is_shipped(finding):
        database = Database(catalogue.FOLDER)
        finding = finding.on(kind_of(shared.backend))
    else:
        finding = _completed(args, shared, database, finding)
    if finding.catalogue in catalogue.by_name():
        _write_from_catalogue(finding, own, is_entry)
    sightings = database.sightings(finding)
    rows = facts(finding)
    if finding.known and finding.known.promise:
        rows.append(("Promise", finding.known.promise))
    if finding.known and finding.known.arguable:
        rows.append(("Arguable", finding.known.arguable))
    if finding.rules:
        rows.append(("Matched by", "; or ".join(map(str, finding.rules))))
    if finding.original and finding.original != finding.case:
        rows.append(("Found as", finding.original.name))
    for passes, place in dict.fromkeys((s.verdict == "pass", s.environment.describe()) for s in sightings):
        rows.append(("Passes on" if passes else "Seen on", place))
    if any(case.geometry.is_private for sighting in sightings for case in sighting.cases):
        rows.append(("Seen with", f"your own values, which are in the database's folder `{PRIVATE}` that git ignores"))
    if finding.others:
        rows.append(("Unexamined", f"{plural(len(finding.others), 'more case')} with this symptom, listed in its file"))
    # These are for copying, and so are never wrapped.
    paths = {label: own.report_path(finding, name) for label, name in _FILES.items()}
    last = {label: str(path) for label, path in paths.items() if path.exists()}
    if "Script" in last and finding.reproducer:
        last["Script"] += f" ({finding.reproducer})"
    has_target = finding.target_source or not finding.target or shared.target or "." not in finding.target
    if has_target and not finding.catalogue:  # The replay of a catalogued fault cannot fail.
        last["Replay"] = command("replay", finding, own, shared)
    count = sum(s.count for s in sightings)
    target = f" in the target {finding.target}" if finding.target else ""
    seen = f"seen {plural(max(count, 1), 'time')}{unshrunk(finding)}"
    lines = [f"{finding.id}: {finding.outcome.verdict} on {finding.backend}{target}, {seen}", title(finding)]
    print(printable("\n".join([*lines, labelled(rows), *(f"{label:<11}{text}" for label, text in last.items())])))
    write_json(shared.json, finding.to_json() | {"sightings": [sighting.to_json() for sighting in sightings]})
    return 0


def list_findings(args: argparse.Namespace, shared: SharedOptions) -> int:
    database = database_from(shared)
    findings = database.findings()
    for finding in findings:
        count = sum(sighting.count for sighting in database.sightings(finding))
        state = finding.state(is_known=bool(finding.known))
        where = finding.backend + (f"/{finding.target}" if finding.target else "")
        print(
            printable(f"{finding.id} {state:<5} {finding.outcome.verdict:<5} x{count:<4} {where} {finding.case.name}")
        )
    for line in database.skipped():
        warn(line)
    if not findings:
        warn(f"{database.folder} holds no finding")
    write_json(shared.json, [finding.to_json() for finding in findings])
    return 0


def accept(args: argparse.Namespace, shared: SharedOptions) -> int:
    database = database_from(shared)
    fixed_in = args.fixed_in and str(version(args.fixed_in))
    finding = database.find(args.id)
    if not finding.examined:
        finding = _completed(args, shared, database, finding)
    earlier = finding.known or Known(args.note)
    known = dataclasses.replace(earlier, note=args.note, fixed_in=fixed_in or earlier.fixed_in)
    known = dataclasses.replace(known, accepted=bool(known.catalogue))
    finding = database.update(finding, known=known)
    if finding.outcome.specific or finding.flaky or finding.catalogue:
        scope = "this symptom"
    elif finding.rules:
        scope = f"this symptom where {'; or '.join(map(str, finding.rules))}"
    else:
        scope = "this one case"
    print(printable(f"{finding.id} is now known on {finding.backend}. That excuses {scope}."))
    return 0


def _check_deletable(database: Database, ids: list[str]) -> None:
    elsewhere = database.outputs.resolve() != database.folder.resolve()
    for id in ids:
        if elsewhere and (database.folder / "findings" / f"{id}.json").exists():
            raise InputError(f"{id} is in {database.folder}, which is only read while outputs go elsewhere")


def forget(args: argparse.Namespace, shared: SharedOptions) -> int:
    database = database_from(shared)
    stored = database.findings()
    ids = []
    for prefix in args.ids:
        check_id(prefix)
        readable = [finding.id for finding in stored if finding.id.startswith(prefix)]
        damaged = database.damaged(prefix)
        if damaged and len(readable + damaged) > 1 and prefix not in readable + damaged:
            raise InputError(f"{prefix!r} could be any of {', '.join(readable + damaged)}")
        if damaged and prefix not in readable:
            ids.append(prefix if prefix in damaged else damaged[0])
        else:
            ids.append(database.find(prefix, stored).id)
    _check_deletable(database, ids)
    for id in ids:
        database.delete(id)
        print(printable(f"{id} is forgotten"))
    return 0


def merge(args: argparse.Namespace, shared: SharedOptions) -> int:
    from opsuite.triage import importing

    database = database_from(shared)
    for item in args.items:
        check_id(item)  # As a path it would be the working folder.
    if any(Path(item).is_dir() or "/" in item for item in args.items):
        for item in args.items:
            if not Path(item).is_dir():
                raise InputError(f"{item} is not a folder")
        unreadable = []
        for item in args.items:
            source = Database(item, foreign=True)
            new, old = importing.take_in(database, source)
            print(printable(f"{source.folder}: {plural(new, 'new finding')}, {old} already here"))
            unreadable += [f"{path}: {problem}" for path, problem in source.problems.items()]
        if unreadable:
            raise InputError(f"not taken in: {'; '.join(unreadable)}")
        return 0
    kept, *duplicates = {finding.id: finding for finding in database.find_each(args.items)}.values()
    if not duplicates:
        raise InputError("give the finding to keep and at least one other")
    for duplicate in duplicates:
        if (duplicate.backend, duplicate.target) != (kept.backend, kept.target):
            raise InputError(f"{duplicate.id} was found on another backend or target than {kept.id}")
    _check_deletable(database, [duplicate.id for duplicate in duplicates])
    importing.merge(database, kept, duplicates)
    for duplicate in duplicates:
        print(f"{duplicate.id} is now part of {kept.id}")
    return 0
