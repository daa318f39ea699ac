"""The whole database as one HTML page, with no script and no external resource."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from opsuite.database.store import Database
from opsuite.report import cards, checked
from opsuite.report.markup import Markup, join, tag
from opsuite.report.terminal import plural

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def page(database: Database) -> str:
    """Entries that cannot be shown are named in the page and in `database.problems`."""
    found, runs = [], []
    for finding in database.findings():
        with _noting(database, f"findings/{finding.id}.json"):
            found.append(cards.card(finding, database))
    for record in database.runs():
        with _noting(database, f"runs, the one of {record['time'][:40]}"):
            runs.append(checked.Run.from_json(record))
    found.sort(key=lambda card: (cards.STATES.index(card.state), -card.count))
    no_run = tag("p.card.dim", "No run is on record. ", tag("code", "opsuite fuzz"), " makes one.")
    sections = {
        "damaged": ("Damaged entries", _damaged(database)),
        "findings": ("Findings", _findings(found)),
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
    """The database checks an entry's outline only, and what lies deeper may have been edited into anything."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        database.problems[database.folder / name] = f"it cannot be shown ({type(error).__name__}: {error})"


def _totals(found: list[cards.Card], runs: list[checked.Run]) -> str:
    new, cases = sum(card.state != "known" for card in found), sum(run.verdicts.total() for run in runs)
    findings = f"{plural(new, 'new finding')}, {len(found) - new:,} known"
    return f"{findings} · {plural(cases, 'case')} in {plural(len(runs), 'run')}"


def _findings(found: list[cards.Card]) -> Markup:
    if not found:
        return tag("p.card.dim", "The database holds no finding.")
    index = tag("div.card.scroll", tag("table.list", (card.line for card in found)))
    return join(index if len(found) > 1 else None, (card.body for card in found))


def _damaged(database: Database) -> Markup | None:
    def short(path: Path) -> Path:
        return path.relative_to(database.outputs if path.is_relative_to(database.outputs) else database.folder)

    items = [tag("li", tag("code", str(short(path))), f": {why[:300]}") for path, why in database.problems.items()]
    return tag("ul.card.damaged", items) if items else None
