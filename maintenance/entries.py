"""Adds a finding to the catalogue, and records where each entry's own case fails."""

import argparse
import dataclasses
import datetime
import json
from collections.abc import Iterator
from typing import Any

from opsuite.cases.condition import Condition
from opsuite.database.catalogue import FOLDER
from opsuite.database.files import readable_json, write_atomically
from opsuite.database.finding import FORMAT, Finding, version
from opsuite.database.store import Database
from opsuite.errors import InputError
from opsuite.runner.outcome import Outcome
from opsuite.runner.pool import Pool
from opsuite.runner.worker import Worker

_RUNS = 3  # A corrupted heap does not always end in a crash.


def add(args: argparse.Namespace) -> None:
    source, shipped = Database(args.db), Database(FOLDER)
    finding = source.find(args.id)
    conditions = tuple(Condition(json.loads(text)) for text in args.where) or finding.conditions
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
    shipped.save(entry, lambda _: entry)
    shipped.write_report(entry, "repro.py", source.report_path(finding, "repro.py").read_text())
    for sighting in source.sightings(finding)[:1]:
        _record(entry, sighting["environment"], entry.outcome.verdict)


def check(pool: Pool, reword: list[str]) -> Iterator[str]:
    """Runs each entry of the pool's backend. Yields a line wherever the entry says otherwise.

    The entries in `reword` take this release's symptom for one of their own.
    """
    shipped, environment = Database(FOLDER), pool.info["environment"]
    release = environment["versions"]["jax"]
    entries = [entry for entry in shipped.findings() if entry.applies_to(environment["backend"])]
    for entry, outcome in zip(entries, pool.map(_run, entries)):
        if entry.id in reword and outcome.failed and not entry.shows_as(outcome):
            entry = shipped.update(entry, symptoms=(*entry.symptoms, outcome.symptom))
        shows = entry.shows_as(outcome)
        older = any(version(s["environment"]["versions"]["jax"]) <= version(release) for s in shipped.sightings(entry))
        _record(entry, environment, outcome.verdict if shows else None)
        if shows and not entry.is_known(release):
            yield f"{entry.id}: fails, though it is recorded as fixed"
        elif not shows and entry.is_known(release) and (outcome.failed or older):
            yield f"{entry.id}: {outcome.verdict} {outcome.summary}"


def _run(worker: Worker, entry: Finding) -> Outcome:
    for _ in range(_RUNS if entry.outcome.verdict == "crash" else 1):
        worker.freshen()
        if entry.shows_as(outcome := worker.run(entry.case)):
            break
    return outcome


def _record(entry: Finding, environment: dict[str, Any], verdict: str | None) -> None:
    """Keeps one sighting for each backend and release on which the entry fails."""
    path = FOLDER / "sightings" / entry.id / f"{environment['backend']}-{environment['versions']['jax']}.json"
    if not verdict:
        path.unlink(missing_ok=True)
    elif not path.exists():
        record = {"format": FORMAT, "time": datetime.datetime.now(datetime.UTC).isoformat(), "verdict": verdict}
        write_atomically(path, readable_json(record | {"count": 1, "environment": environment}) + "\n")
