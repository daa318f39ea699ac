"""The whole database as one HTML page, with no external resource."""

import base64
import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path

from opsuite.database.history import Run
from opsuite.database.privacy import public_part
from opsuite.database.store import Database
from opsuite.report import cards, checked, error_plots, profiles, scorecards
from opsuite.report.markup import Markup, join, tag
from opsuite.report.terminal import plural

_FILTER = Path(__file__).with_name("filter.js").read_text(encoding="utf-8")
# The filter is the one script that may run.
_DIGEST = base64.b64encode(hashlib.sha256(_FILTER.encode()).digest()).decode()
_POLICY = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{_DIGEST}'"


def page(database: Database) -> str:
    """It is made to be shared, so it holds nothing private.

    Entries that cannot be shown are named in the page and in `database.problems`.
    """
    found = []
    for finding in database.findings():
        with _noting(database, f"findings/{finding.id}.json"):
            found.append(cards.card(public_part(finding), database))
    found.sort(key=lambda card: (list(cards.STATES).index(card.facets["state"]), -card.count))
    runs = database.runs()
    # The latest of each profile in each place.
    scored = {
        (card.profile, checked.place_of(run)): scorecards.as_html(card, run.environment)
        for run in runs
        if (card := run.scorecard)
    }
    no_run = tag("p.card.dim", "No run is on record. ", tag("code", "opsuite fuzz"), " makes one.")
    sections = {
        "conformance": ("Conformance", join(scored.values())),
        "damaged": ("Damaged entries", _damaged(database)),
        "findings": ("Findings", _findings(found)),
        "programs": ("Programs", profiles.as_html(runs)),
        "accuracy": ("Accuracy", error_plots.as_html(runs)),
        "operators": ("Operators by dtype", checked.matrix(runs) if runs else no_run),
        "coverage": ("Coverage", checked.coverage(runs) if runs else None),
    }
    sections = {name: section for name, section in sections.items() if section[1]}
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", "opsuite report"),
        tag("style", Markup(Path(__file__).with_name("style.css").read_text(encoding="utf-8"))),
    )
    links = tag("nav", (tag("a", title, href=f"#{name}") for name, (title, _) in sections.items()))
    body = tag(
        "body",
        tag("header", tag("h1", "opsuite report"), tag("span.dim", _totals(found, runs)), links),
        (tag("section", tag("h2", title), content, id=name) for name, (title, content) in sections.items()),
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


@contextlib.contextmanager
def _noting(database: Database, name: str) -> Iterator[None]:
    """The database checks the types in an entry, and its values may have been edited into anything."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        database.problems[database.folder / name] = f"it cannot be shown ({type(error).__name__}: {error})"


def _totals(found: list[cards.Card], runs: list[Run]) -> str:
    new = sum(card.facets["state"] != "known" for card in found)
    cases = sum(checked.verdicts_of(run).total() for run in runs)
    findings = f"{plural(new, 'new finding')}, {len(found) - new:,} known"
    return f"{findings} · {plural(cases, 'case')} in {plural(len(runs), 'run')}"


def _findings(found: list[cards.Card]) -> Markup:
    if not found:
        return tag("p.card.dim", "The database holds no finding.")
    if len(found) == 1:
        return found[0].body
    choices = {name: sorted({card.facets[name] for card in found}) for name in found[0].facets}
    controls = tag(
        "form.filter",
        tag("input", type="search", placeholder="Filter by any words", aria_label="Filter the findings"),
        (
            tag(
                "select",
                tag("option", f"any {name}", value=""),
                (tag("option", v) for v in values),
                name=name,
                aria_label=name,
            )
            for name, values in choices.items()
            if values[1:]
        ),
        tag("output.dim", aria_live="polite"),
        hidden="",
    )
    index = tag("div.card.scroll", tag("table.list", (card.line for card in found)))
    return join(controls, index, (card.body for card in found), tag("script", Markup(_FILTER)))


def _damaged(database: Database) -> Markup | None:
    def short(path: Path) -> Path:
        return path.relative_to(database.outputs if path.is_relative_to(database.outputs) else database.folder)

    items = [tag("li", tag("code", str(short(path))), f": {why[:300]}") for path, why in database.problems.items()]
    return tag("ul.card.damaged", items) if items else None
