"""The text of docs/known-faults.md."""

from pathlib import Path

from opsuite.database.catalogue import FOLDER
from opsuite.database.finding import Finding, Known, version
from opsuite.database.store import Database

PAGE = Path(__file__).parents[1] / "docs/known-faults.md"
KINDS = {
    "wrong result": "Silent wrong results",
    "crash": "Crashes and hangs",
    "error": "Errors on valid input, and invalid input accepted",
    "ugly refusal": "Refused in an ugly way",
    "unspecified": "Surprising, but not promised otherwise",
}
INTRODUCTION = """\
# Known faults

These faults of JAX, XLA and IREE ship with opsuite, so that a run tells old from new. `python -m maintenance` writes
this page from `opsuite/database/known`. Each entry links a script that needs only JAX and NumPy, or IREE's own
commands. Each failed in a fresh process. "Seen on" lists where the entry's own case fails with its symptom, and
`opsuite catalogue` says whether it does so on your backend. In your own program, kernel or file of shapes, one of these
faults fails the run until you [accept it](database.md#known-faults).

Two entries count as one fault where they are believed to have one cause, as when both were traced to the same pass
or emitter and need the same kind of input. Few causes have been traced in XLA's source, so the true count may be lower
still. The rules under "Matched where" are model-labelled: widened from those that opsuite derived, to cover every
variant that was seen. So is the choice of the faults that an ordinary model could meet.

A stored copy of the JAX and XLA trackers, which ends in September 2026, was searched for most symptoms, and IREE's for
none. An entry without a link may still have been reported.
"""


def _link(finding: Finding) -> str:
    script = "repro.sh" if finding.target else "repro.py"
    return f"[{finding.id}](../opsuite/database/known/reports/{finding.id}/{script})"


def entry(database: Database, finding: Finding) -> str:
    known = finding.known or Known("")
    places: dict[str, set[str]] = {}
    for environment in (sighting.environment for sighting in database.sightings(finding)):
        device = "CPU" if environment.backend == "cpu" else " ".join(environment.device.split()[:2])
        places.setdefault(device, set()).add(environment.versions[finding.target or "jax"])
    seen = "; ".join(
        f"{device}, {finding.target or 'jax'} {', '.join(sorted(seen, key=version))}"
        for device, seen in sorted(places.items())
    )
    lines = [
        f"**{_link(finding)}**: {known.note}.",
        f"- Case: `{finding.case.name}`",
        f"- Symptom: `{finding.outcome.summary[:150].replace('`', '').strip()}`",
        f"- Matched where: {'; or '.join(map(str, finding.rules))}",
        f"- Seen on: {seen}",
    ]
    labels = {"promise": "Promise", "fixed_in": "Fixed in", "same_as": "Counted with", "report": "Public report"}
    labels["related"] = "A related report"
    return "\n".join(lines + [f"- {label}: {text}" for key, label in labels.items() if (text := getattr(known, key))])


def _ordinary(findings: list[Finding]) -> str:
    lines = [
        "## Faults that an ordinary model could meet",
        "",
        "These are not known to be fixed. The other entries are exotic: they need a rare dtype, an unusual geometry, a",
        "NaN, or an index out of range.",
        "",
        "| entry | kind | what goes wrong |",
        "|---|---|---|",
    ]
    current = [(f, f.known) for f in findings if f.known and f.known.ordinary and not f.known.fixed_in]
    current.sort(key=lambda pair: list(KINDS).index(str(pair[1].kind)))
    return "\n".join([*lines, *(f"| {_link(finding)} | {known.kind} | {known.note} |" for finding, known in current)])


def page() -> str:
    database = Database(FOLDER)
    findings = database.findings()
    rows, sections = ["| kind | XLA CPU | XLA GPU | IREE | fixed in a later release |", "|---|---|---|---|---|"], []
    for kind, title in KINDS.items():
        of_kind = [(finding, finding.known) for finding in findings if finding.known and finding.known.kind == kind]
        distinct = [(finding, known) for finding, known in of_kind if not known.same_as]
        unfixed = [finding.target or finding.backend for finding, known in distinct if not known.fixed_in]
        counts = [*map(unfixed.count, ("cpu", "gpu", "iree")), len(distinct) - len(unfixed)]
        rows.append(f"| {title} | {' | '.join(map(str, counts))} |")
        sections += [f"## {title}", *(entry(database, finding) for finding, _ in of_kind)]
    return "\n\n".join([INTRODUCTION.strip(), "\n".join(rows), _ordinary(findings), *sections]) + "\n"
