"""`opsuite bisect`."""

import argparse

from opsuite.database.files import write_json
from opsuite.engine.setup import database_from, settings_from
from opsuite.errors import CannotRun, InputError, printable, warn
from opsuite.options import SharedOptions
from opsuite.releases import bisection
from opsuite.report.terminal import labelled


def bisect(args: argparse.Namespace, shared: SharedOptions) -> int:
    for flag in ("python", "jax", "ray"):
        if getattr(shared, flag):
            raise InputError(f"bisect installs each release here by itself, and takes no --{flag}")
    releases = None if args.releases is None else args.releases.replace(",", " ").split()
    if releases == []:
        raise InputError("--releases names no release")
    database = database_from(shared)
    finding = database.find(args.id)
    if finding.withheld:
        raise CannotRun(f"{finding.id} needs a user's own values, and its private part is not here")
    failures = [sighting for sighting in reversed(database.sightings(finding)) if sighting.verdict != "pass"]
    seen_on = list(dict.fromkeys(sighting.environment.jax for sighting in failures))
    result = bisection.bisect(finding, settings_from(shared), releases, seen_on, _show)
    stored = result.record
    rows = [
        ("Releases", result.summary),
        ("Ran", ", ".join(f"{release} {state}" for release, state in stored.ran.items()) or "none"),
        *(("Skipped", f"{release}: {reason}") for release, reason in stored.skipped.items()),
    ]
    print(printable(f"{finding.id}: {finding.case.name}"), labelled(rows), sep="\n")
    write_json(shared.json, {"id": finding.id, **stored.to_json()})
    if (known := bisection.record(database, finding, result).known) and known != finding.known:
        print(labelled([("Known", f"no longer excused from jax {known.fixed_in} on")]))
    if result.bounds.first_bad is None:
        raise CannotRun("the fault showed on no release that was tried; --releases names others")
    return 0


def _show(trial: bisection.Trial) -> None:
    warn(f"jax {trial.release:<9}{trial.state:<12}{trial.detail}"[:200])
