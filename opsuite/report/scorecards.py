"""A scorecard as plain text, Markdown, JUnit XML and HTML."""

import re
from collections.abc import Iterator, Mapping, Sequence
from xml.etree import ElementTree

from opsuite.cases.case import Case
from opsuite.errors import printable
from opsuite.report.markup import Markup, join, tag
from opsuite.report.terminal import plural
from opsuite.results.environment import Environment
from opsuite.results.outcome import Outcome
from opsuite.results.scorecard import Score, Scorecard
from opsuite.triage.bug_report import plain

COLUMNS = ("cases", "pass", "wrong", "error", "crashed", "unsupported", "skipped", "score")
_WORST = 12
_Table = tuple[str, Mapping[str, Score]]


def headline(card: Scorecard) -> str:
    total = card.total
    words = f"{card.profile}: {total.pass_:,} of {plural(total.cases, 'case')} pass ({_percent(total)})."
    if total.cases < card.of:
        words += f" This is {total.cases:,} of the profile's {card.of:,} cases, so it compares with no other score."
    return words


def _percent(score: Score) -> str:
    """Rounded down, so that only a perfect score is 100%."""
    return f"{1000 * score.pass_ // max(score.cases, 1) / 10:.1f}%"


def _cells(score: Score) -> list[str]:
    return [*(f"{count:,}" if count else "" for count in (score.cases, *score.counts)), _percent(score)]


def _tables(card: Scorecard, whole: bool) -> Iterator[_Table]:
    yield "operator", {**card.operators, "all": card.total}
    yield "dtype", card.dtypes
    # By how many more cases fall short than the rest of the set would lead one to expect.
    short = [item for item in card.features.items() if item[1].pass_ < item[1].cases]
    short.sort(key=lambda item: (item[1].pass_ - card.total.share * item[1].cases) / item[1].cases ** 0.5)
    if whole:
        yield "feature", {**dict(short), **card.features}
    elif below := [item for item in short if item[1].share < card.total.share]:
        yield "weakest features", dict(below[:_WORST])


def _missing(card: Scorecard) -> list[str]:
    return [f"{each.feature}: {plural(each.cases, 'case')} ({each.reason[:100]})" for each in card.missing]


def as_text(card: Scorecard) -> list[str]:
    tables = list(_tables(card, whole=False))
    width = max(len(name) for title, rows in tables for name in (title, *rows))
    lines = []
    for title, rows in tables:
        cells = [(title, COLUMNS), *((name, _cells(score)) for name, score in rows.items())]
        widths = [max(len(column), 6) + 1 for column in COLUMNS]
        lines += ["", *(name.ljust(width) + "".join(map(str.rjust, row, widths)) for name, row in cells)]
    if card.missing:
        lines += ["", "What would unlock the most cases:", *(f"  {line}" for line in _missing(card))]
    return [*lines, "", headline(card)]


def as_markdown(card: Scorecard, environment: Environment, notes: Sequence[str]) -> str:
    parts = [f"## Conformance of {plain(environment.target or environment.backend)}", f"**{plain(headline(card))}**"]
    parts += [plain(environment.describe()), *map(plain, notes)]
    if card.missing:
        parts += ["What would unlock the most cases:", "\n".join(f"- {plain(line)}" for line in _missing(card))]
    for title, rows in _tables(card, whole=False):
        cells = [
            [title, *COLUMNS],
            ["---", *["---:"] * len(COLUMNS)],
            *([plain(k), *_cells(x)] for k, x in rows.items()),
        ]
        parts.append("\n".join(f"| {' | '.join(row)} |" for row in cells))
    return printable("\n\n".join(parts)) + "\n"


def as_html(card: Scorecard, environment: Environment) -> Markup:
    def table(title: str, rows: Mapping[str, Score]) -> Markup:
        def row(name: str, score: Score) -> Markup:
            marks = ("", "", ".fail", ".fail", ".fail", ".unsupported", "", "")
            cells = (tag(f"td{mark}" if cell else "td", cell) for mark, cell in zip(marks, _cells(score)))
            meter = tag("td", tag("progress", value=score.pass_, max=score.cases))
            return tag("tr", tag("th", name, scope="row"), cells, meter)

        head = tag("tr", (tag("th", name) for name in (title, *COLUMNS, "")))
        return tag("div.scroll", tag("table.score", head, (row(*item) for item in rows.items())))

    first, *others = _tables(card, whole=True)
    unlock = tag("p", "What would unlock the most cases:"), tag("ul", (tag("li", line) for line in _missing(card)))
    return tag(
        "div.card",
        tag("h3", f"{environment.target or environment.backend}, {headline(card)}"),
        tag("p.dim", environment.describe()),
        table(*first),
        unlock if card.missing else None,
        join(tag("details", tag("summary", f"By {title}"), table(title, rows)) for title, rows in others),
    )


def as_junit(card: Scorecard, verdicts: Mapping[Case, Outcome], excused: Mapping[Case, str], shortfall: str) -> str:
    """One test for each case. `excused` says why a failure is expected, and such a test counts as skipped.

    A `shortfall` of passes is one more test, which fails.
    """
    suite = ElementTree.Element("testsuite", name=f"opsuite conform {card.profile}")
    properties = ElementTree.SubElement(suite, "properties")
    for title, rows in _tables(card, whole=True):
        for name, score in rows.items():
            counts = " ".join(f"{column}={cell or 0}" for column, cell in zip(COLUMNS, _cells(score)))
            ElementTree.SubElement(properties, "property", name=f"{title} {name}", value=counts.replace(",", ""))
    for case, outcome in verdicts.items():
        name = f"{case.id} {case.name}"
        seconds = f"{outcome.seconds:.3f}"
        test = ElementTree.SubElement(suite, "testcase", classname=case.op, name=name, time=seconds)
        message = _for_xml(f"{outcome.verdict}: {outcome.summary}")
        if case in excused:
            ElementTree.SubElement(test, "skipped", type="xfail", message=_for_xml(f"{excused[case]}; {message}"))
        elif outcome.verdict in ("unsupported", "skipped"):
            ElementTree.SubElement(test, "skipped", type=outcome.verdict, message=message)
        elif not outcome.passed:
            kind = "failure" if outcome.verdict == "wrong" else "error"
            problem = ElementTree.SubElement(test, kind, type=outcome.verdict, message=message)
            problem.text = _for_xml(f"{case!r}\n{outcome.trace.log}")
    if shortfall:
        test = ElementTree.SubElement(suite, "testcase", classname="profile", name="min_passes")
        ElementTree.SubElement(test, "failure", type="min_passes", message=shortfall)
    suite.set("tests", str(len(suite.findall("testcase"))))
    for attribute, kind in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{kind}"))))
    root = ElementTree.Element("testsuites", suite.attrib)
    root.append(suite)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True) + "\n"


def _for_xml(text: str) -> str:
    """XML has no way to write a control character."""
    return re.sub(r"[\ud800-\udfff]", " ", printable(text))
