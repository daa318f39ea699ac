"""Adds a finding to the catalogue, and records where each entry's own case fails."""

import argparse
import dataclasses
import datetime
import re
from collections.abc import Iterator
from typing import Any

from opsuite.cases.condition import Condition
from opsuite.database.catalogue import FOLDER
from opsuite.database.files import readable_json, write_atomically
from opsuite.database.finding import FORMAT, Finding, version
from opsuite.database.store import Database
from opsuite.errors import InputError
from opsuite.runner.pool import Pool
from opsuite.triage.rerun import rerun


def add(args: argparse.Namespace) -> None:
    source, shipped = Database(args.db), Database(FOLDER)
    finding = source.find(args.id)
    conditions = tuple(map(Condition, args.where)) or finding.conditions
    if not re.fullmatch(r"[a-z0-9-]+", args.name):
        raise InputError(f"the name {args.name!r} must be of small letters, digits and hyphens")
    if any(entry.id == args.name for entry in shipped.findings()) and not args.replace:
        raise InputError(f"there is an entry {args.name} already; --replace overwrites it")
    if finding.reproducer != "verified" or finding.target:
        raise InputError(f"{finding.id} has no verified reproducer on jax.lax")
    if not any(condition.holds(finding.case.features) for condition in conditions):
        raise InputError(f"no condition holds of {finding.case.name}")
    if args.kind == "wrong result" and not args.promise:
        raise InputError("a wrong result needs the --promise that it breaks")
    known = {name: getattr(args, name) for name in ("note", "kind", "promise", "same_as", "report", "related")}
    known |= {"catalogue": args.name, "fixed_in": finding.releases.get("fixed_in")}
    evidence = {name: value for name, value in finding.outcome.evidence.items() if name != "log"}
    entry = dataclasses.replace(
        finding,
        id=args.name,
        known={name: value for name, value in known.items() if value},
        conditions=conditions,
        outcome=dataclasses.replace(finding.outcome, evidence=evidence),  # A log names its machine's paths.
        original=None,
        others=(),
        merged=(),
    )
    shipped.forget(entry)
    shipped.save(entry)
    shipped.write_report(entry, "repro.py", source.report_path(finding, "repro.py").read_text())
    for sighting in [s for s in source.sightings(finding) if s["verdict"] != "pass"][:1]:
        _record(entry, sighting["environment"], entry.outcome.verdict)


def check(pool: Pool, reword: list[str]) -> Iterator[str]:
    """Runs each entry of the pool's backend. Yields a line wherever the entry says otherwise.

    The entries in `reword` take this release's symptom for one of their own.
    """
    shipped, environment = Database(FOLDER), pool.info["environment"]
    backend, release = environment["backend"], environment["versions"]["jax"]
    entries = [entry for entry in shipped.findings() if entry.applies_to(backend)]
    for entry, outcome in zip(entries, pool.map(rerun, entries)):
        if not (outcome.passed or outcome.failed):
            continue
        if entry.id in reword and outcome.failed and not entry.shows_as(outcome):
            entry = shipped.update(entry, symptoms=(*entry.symptoms, outcome.symptom))
        shows = entry.shows_as(outcome)
        seen = (s["environment"] for s in shipped.sightings(entry))
        older = any(e["backend"] == backend and version(e["versions"]["jax"]) <= version(release) for e in seen)
        _record(entry, environment, outcome.verdict if shows else None)
        if shows and not entry.is_known(release):
            yield f"{entry.id}: fails, though it is recorded as fixed"
        elif not shows and entry.is_known(release) and (older or (outcome.failed and entry.backend == backend)):
            yield f"{entry.id}: {outcome.verdict} {outcome.summary}"


def _record(entry: Finding, environment: dict[str, Any], verdict: str | None) -> None:
    """Keeps one sighting for each backend and release on which the entry fails."""
    path = FOLDER / "sightings" / entry.id / f"{environment['backend']}-{environment['versions']['jax']}.json"
    if not verdict:
        path.unlink(missing_ok=True)
    elif not path.exists():
        record = {"format": FORMAT, "time": datetime.datetime.now(datetime.UTC).isoformat(), "verdict": verdict}
        write_atomically(path, readable_json(record | {"count": 1, "environment": environment}) + "\n")
