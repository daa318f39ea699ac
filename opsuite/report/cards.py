"""One finding, as a line of the index and as a card."""

import dataclasses
import json
from typing import Any

from opsuite.database.finding import Finding, version
from opsuite.database.store import Database
from opsuite.report import elements, pictures
from opsuite.report.findings import unshrunk
from opsuite.report.markup import Markup, tag
from opsuite.report.terminal import plural
from opsuite.triage.bug_report import describe_environment, facts

STATES = ("new", "flaky", "known")
_MAX_TEXT, _MAX_FILE = 2000, 40_000
_FILES = {"repro.py": "Reproducer", "module.mlir": "StableHLO"}


@dataclasses.dataclass(frozen=True)
class Card:
    state: str
    count: int
    line: Markup
    body: Markup


def card(finding: Finding, database: Database) -> Card:
    sightings = database.sightings(finding)
    count = max(1, sum(sighting["count"] for sighting in sightings))
    failures = [sighting["environment"] for sighting in sightings if sighting["verdict"] != "pass"]
    # A known fault that is back after its fix is news again.
    known = finding.known is not None and all(finding.is_known(e["versions"]["jax"]) for e in failures)
    state = "known" if known else "flaky" if finding.flaky else "new"
    place = finding.backend + (f"/{finding.target}" if finding.target else "")
    badges = tag("span.badge.fail", finding.outcome.verdict), " ", tag(f"span.badge.{state}", state)
    line = tag(
        "tr",
        tag("td.tight", tag("a", tag("code", finding.id), href=f"#finding-{finding.id}")),
        tag("td.tight", badges),
        tag("td", tag("code", _cut(finding.case.name, 160))),
        tag("td", place),
        tag("td.tight", f"×{count:,}"),
    )
    rows = [row for row in facts(finding) if row[0] != "Case"]
    rows += [("Found on", describe_environment(failures[0]))] if failures else []
    shrunk = unshrunk(finding).replace(",", " ·")
    body = tag(
        "article.card",
        tag("header", badges, tag("span.dim", f"{finding.id} · {place} · seen {plural(count, 'time')}{shrunk}")),
        tag("h3", _cut(finding.case.name)),
        tag("dl", ((tag("dt", label), tag("dd", _cut(words))) for label, words in rows), _versions(sightings)),
        tag("div.pictures", tag("section", tag("h4", "Geometry"), pictures.geometry(finding.case)), _result(finding)),
        tag("footer", _attachments(finding, database)),
        id=f"finding-{finding.id}",
    )
    return Card(state, count, line, body)


def _cut(words: str, limit: int = _MAX_TEXT) -> str:
    return words if len(words) <= limit else words[:limit] + " …"


def _versions(sightings: list[dict[str, Any]]) -> tuple[Markup, Markup] | None:
    passes = {s["environment"]["versions"]["jax"]: s["verdict"] == "pass" for s in sightings}
    if len(passes) < 2:
        return None
    marks = [
        (tag("span.badge.pass", f"✓ {name}") if passes[name] else tag("span.badge.fail", f"✗ {name}"), " ")
        for name in sorted(passes, key=version)
    ]
    return tag("dt", "JAX"), tag("dd", marks)


def _result(finding: Finding) -> Markup | None:
    evidence = finding.outcome.evidence
    return tag("section", tag("h4", "Elements"), elements.picture(evidence)) if evidence.get("grid") else None


def _attachments(finding: Finding, database: Database) -> list[Markup]:
    texts = {}
    for name, title in _FILES.items():
        if (
            path := database.report_path(finding, name)
        ).is_symlink():  # The page is passed on; other files must not be.
            database.problems[path] = "it is a link"
        elif path.is_file():
            try:
                with path.open(encoding="utf-8", errors="replace") as file:
                    note = f" ({finding.reproducer})" if name == "repro.py" and finding.reproducer else ""
                    texts[title + note] = _cut(file.read(_MAX_FILE + 1), _MAX_FILE)
            except OSError as error:
                database.problems[path] = error.strerror or str(error)
    if log := finding.outcome.evidence.get("log"):
        texts["Output"] = str(log)[-_MAX_FILE:]
    texts["Case"] = json.dumps(finding.case.to_json())
    return [tag("details", tag("summary", title), tag("pre", words)) for title, words in texts.items()]
