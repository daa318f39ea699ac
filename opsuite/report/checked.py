"""What the sessions checked: the table of operator by dtype, and the coverage of each run."""

import collections
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from opsuite.database.finding import version
from opsuite.database.history import Reach, Run
from opsuite.ops import OPERATORS
from opsuite.program.dtypes import DTYPES
from opsuite.report import terminal
from opsuite.report.markup import Markup, join, tag
from opsuite.results.outcome import FAILURES, PASSES

_MAX_RUNS = 30
_MEANINGS = {
    "pass": ("✓ 9", "all 9 cases that ran pass"),
    "fail": ("✗ 2/9", "2 of 9 fail"),
    "partly": ("✓ 7 ⊘ 2", "7 pass, 2 are unsupported"),
    "unsupported": ("⊘ 9", "all are unsupported"),
    "changed": ("", "the columns disagree"),
}
Verdicts = collections.Counter[str]


class Configuration(NamedTuple):
    backend: str
    target: str
    jax: str

    @property
    def name(self) -> str:
        return f"{self.backend}/{self.target}" if self.target else self.backend


def place_of(run: Run) -> Configuration:
    return Configuration(run.environment.backend, run.environment.target or "", run.environment.jax)


def verdicts_of(run: Run) -> Verdicts:
    return sum((Verdicts(counts) for row in run.coverage.verdicts.values() for counts in row.values()), Verdicts())


def _in_order(names: Iterable[str], usual: Iterable[str]) -> list[str]:
    present = set(names)
    return [name for name in usual if name in present] + sorted(present - set(usual))


def _state(counts: Verdicts) -> tuple[str, str]:
    passed, failed = (sum(counts[verdict] for verdict in group) for group in (PASSES, FAILURES))
    if failed:
        return "fail", f"✗ {failed:,}/{passed + failed:,}"
    if refused := counts["unsupported"]:
        return ("partly", f"✓ {passed:,} ⊘ {refused:,}") if passed else ("unsupported", f"⊘ {refused:,}")
    return ("pass", f"✓ {passed:,}") if passed else ("none", "·")


def matrix(runs: Sequence[Run]) -> Markup:
    """A row for each dtype; under each operator, a column for each place where it was run."""
    cells: dict[tuple[str, str, Configuration], Verdicts] = collections.defaultdict(Verdicts)
    for run in runs:
        for op, row in run.coverage.verdicts.items():
            for dtype, counts in row.items():
                cells[op, dtype, place_of(run)].update(counts)
    ops = _in_order((key[0] for key in cells), OPERATORS)
    dtypes = _in_order((key[1] for key in cells), DTYPES)
    places = {
        op: sorted({key[2] for key in cells if key[0] == op}, key=lambda p: (p.name, version(p.jax), p.jax))
        for op in ops
    }

    def group(op: str, dtype: str) -> Iterable[Markup]:
        counts = [cells[op, dtype, place] for place in places[op]]
        states = list(map(_state, counts))
        has_changed = len({kind.replace("partly", "pass") for kind, _ in states} - {"none"}) > 1
        for index, ((kind, words), count) in enumerate(zip(states, counts)):
            cell = f"td.{kind}"
            if has_changed and kind != "none":
                cell += ".changed"
            if index == 0:
                cell += ".first"
            yield tag(cell, words, title=terminal.verdicts(count) or "not run")

    def headings(op: str) -> Iterable[Markup]:
        for index, place in enumerate(places[op]):
            yield tag("th.first" if index == 0 else "th", place.name, tag("br"), place.jax)

    head = (
        tag("tr", tag("td", rowspan=2), (tag("th.first.op", op, colspan=len(places[op])) for op in ops)),
        tag("tr", (heading for op in ops for heading in headings(op))),
    )
    rows = (tag("tr", tag("th", dtype, scope="row"), (group(op, dtype) for op in ops)) for dtype in dtypes)
    return join(
        tag("div.card.scroll", tag("table.matrix", tag("thead", head), tag("tbody", rows))),
        tag("p.legend", (tag("span", tag(f"samp.{kind}", m[0]), m[1]) for kind, m in _MEANINGS.items())),
    )


def coverage(runs: Sequence[Run]) -> Markup:
    names = ("Run (UTC)", "Where", "Operators", "Verdicts", "Corners", "Pairs")
    older = len(runs) - _MAX_RUNS
    return join(
        tag(
            "div.card.scroll",
            tag("table.list", tag("tr", (tag("th", name) for name in names)), map(_row, runs[::-1][:_MAX_RUNS])),
        ),
        tag("p.legend", f"and {terminal.plural(older, 'older run')}") if older > 0 else None,
    )


def _row(run: Run) -> Markup:
    corners = run.coverage.corners
    place = place_of(run)
    kinds = {"never reached": corners.never_reached, "unsupported": corners.unsupported} if corners else {}
    missed = [
        tag("details", tag("summary", f"{len(names)} {kind}"), ", ".join(names))
        for kind, names in kinds.items()
        if names
    ]
    return tag(
        "tr",
        tag("td.tight", run.time[:16].replace("T", " ")),
        tag("td", f"{place.name}, jax {place.jax}"),
        tag("td", ", ".join(_in_order(run.coverage.verdicts, OPERATORS))),
        tag("td", terminal.verdicts(verdicts_of(run))),
        tag("td", _meter(corners), missed),
        tag("td", _meter(run.coverage.pairs)),
    )


def _meter(reached: Reach | None) -> Markup:
    if reached is None:
        return tag("span.dim", "not drawn")
    return tag(
        "span.tight",
        tag("progress", value=reached.checked, max=reached.total),
        f" {reached.checked:,} of {reached.total:,}",
    )
