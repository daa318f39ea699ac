"""One finding, as a line of the index and as a card."""

import dataclasses
import json

from opsuite.database.finding import Finding, version
from opsuite.database.history import Sighting
from opsuite.database.store import Database
from opsuite.report import elements, pictures
from opsuite.report.findings import unshrunk
from opsuite.report.markup import Markup, prose, tag
from opsuite.report.terminal import plural
from opsuite.triage.bug_report import facts, title

STATES = {"new": "● NEW", "flaky": "◐ FLAKY", "known": "○ known"}
_MAX_TEXT = 2000
_MAX_FILE = 40_000
_FILES = {"repro.py": "Reproducer", "module.mlir": "StableHLO", "module.hlo": "HLO"}


@dataclasses.dataclass(frozen=True)
class Card:
    facets: dict[str, str]
    """What the index can be filtered by."""
    count: int
    line: Markup
    body: Markup


def card(finding: Finding, database: Database) -> Card:
    sightings = database.sightings(finding)
    count = max(1, sum(sighting.count for sighting in sightings))
    failures = [sighting.environment for sighting in sightings if sighting.verdict != "pass"]
    # A known fault that is back after its fix is news again.
    known = finding.known is not None and all(finding.is_known(environment.jax) for environment in failures)
    state = finding.state(is_known=known)
    place = finding.backend + (f"/{finding.target}" if finding.target else "")
    verdict = finding.outcome.verdict
    badges = tag(f"span.badge.{state}", STATES[state]), " ", tag("span.badge.fail", verdict)
    facets = {"state": state, "verdict": verdict, "operator": finding.case.op, "place": place}
    data = {f"data_{name}": value for name, value in facets.items()}
    heading = prose(_cut(title(finding), 300))
    line = tag(
        f"tr.{state}-row",
        tag("td.tight", badges),
        tag(
            "td",
            tag("a", heading, href=f"#finding-{finding.id}"),
            tag("div.dim", tag("code", _cut(finding.outcome.summary, 160))),
        ),
        tag("td", tag("code", finding.id), tag("div.dim", place)),
        tag("td.tight", f"×{count:,}"),
        data_finding=f"finding-{finding.id}",
        **data,
    )
    rows = facts(finding) + [("Found on", environment.describe()) for environment in failures[:1]]
    shrunk = unshrunk(finding).replace(",", " ·")
    body = tag(
        "article.card",
        tag("header", badges, tag("span.dim", f"{finding.id} · {place} · seen {plural(count, 'time')}{shrunk}")),
        tag("h3", heading),
        tag("dl", (_fact(label, _cut(words)) for label, words in rows), _versions(sightings)),
        tag("div.pictures", tag("section", tag("h4", "Geometry"), pictures.geometry(finding.case)), _result(finding)),
        tag("footer", _attachments(finding, database)),
        id=f"finding-{finding.id}",
    )
    return Card(facets, count, line, body)


def _fact(label: str, words: str) -> tuple[Markup, Markup]:
    return tag("dt", label), tag("dd", prose(words) if label == "Fails when" else words)


def _cut(words: str, limit: int = _MAX_TEXT) -> str:
    return words if len(words) <= limit else words[:limit] + " …"


def _versions(sightings: list[Sighting]) -> tuple[Markup, Markup] | None:
    passes = {s.environment.jax: s.verdict == "pass" for s in sightings}
    if len(passes) < 2:
        return None
    marks = [
        (tag("span.badge.pass", f"✓ {name}") if passes[name] else tag("span.badge.fail", f"✗ {name}"), " ")
        for name in sorted(passes, key=version)
    ]
    return tag("dt", "JAX"), tag("dd", marks)


def _result(finding: Finding) -> Markup | None:
    wrong = finding.outcome.mismatch
    return tag("section", tag("h4", "Elements"), elements.picture(wrong, wrong.grid)) if wrong and wrong.grid else None


def _attachments(finding: Finding, database: Database) -> list[Markup]:
    texts = {}
    report = {} if finding.private_report else database.report(finding)
    for name, label in _FILES.items():
        if name in report:
            note = f" ({finding.reproducer})" if name == "repro.py" and finding.reproducer else ""
            texts[label + note] = _cut(report[name], _MAX_FILE)
    if log := finding.outcome.trace.log:
        texts["Output"] = _cut(log, _MAX_FILE)
    texts["Case"] = json.dumps(finding.case.to_json())
    return [tag("details", tag("summary", label), tag("pre", words)) for label, words in texts.items()]
