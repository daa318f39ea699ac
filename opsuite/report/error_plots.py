"""Error against argument, for each function that `opsuite accuracy` has swept."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from opsuite.database.history import Run
from opsuite.oracle.measurement import BINS, Measurement, place_of
from opsuite.program.dtypes import DTYPES
from opsuite.report import checked
from opsuite.report.accuracy import by_title, in_ulps, remark, types_of
from opsuite.report.markup import Markup, join, legend, rect, svg, tag, text
from opsuite.report.terminal import plural
from opsuite.results.accuracy import Measured
from opsuite.results.outcome import FAILURES

_LEFT = 34
_TOP = 6
_BAR = 2
_HEIGHT = 72
_WIDTH = 2 * BINS * _BAR
_TICKS = {"1e-9": 1e-9, "1": 1.0, "1e9": 1e9}
_LEAST_ULPS = 0.1
_MOST_ULPS = 1e6
_LEGEND = {"within": "within the budget", "bad": "beyond it"}
_ABOUT = (
    "Each bar is the largest error in ulps over a range of the argument, and the dashed line is the budget. "
    "Negative arguments are on the left, and 0 is in the middle. Of two operands or parts, the more extreme one counts."
)


def as_html(runs: Sequence[Run]) -> Markup | None:
    """The latest sweep of each function and dtype in each place."""
    places: dict[checked.Configuration, dict[tuple[str, str], Measured]] = {}
    names = {}
    for run in runs:
        for line in run.accuracy:
            if line.measurement:
                places.setdefault(checked.place_of(run), {})[line.sweep.title, types_of(line)] = line
                names[checked.place_of(run)] = _place(run)
    if not places:
        return None
    cards = (tag("div.card", tag("h3", names[place]), _functions([*lines.values()])) for place, lines in places.items())
    return join(tag("p.dim", _ABOUT), legend(_LEGEND), cards)


def _place(run: Run) -> str:
    environment = run.environment
    return f"{environment.describe()}, target {environment.target}" if environment.target else environment.describe()


def _functions(lines: Sequence[Measured]) -> Iterator[Markup]:
    groups = by_title(lines)
    for title, group in groups.items():
        failed = [line for line in group if line.verdict in FAILURES]
        is_new = any(not line.known for line in failed)
        if failed:
            kind = "fail" if is_new else "unsupported"
            badge = tag(f"span.badge.{kind}", f"{'new' if is_new else 'known'} in {plural(len(failed), 'dtype')}")
        else:
            badge = tag("span.badge.pass", "within budget")
        figures = tag("div.shapes", (_figure(line, line.measurement) for line in group if line.measurement))
        is_open = is_new or len(groups) <= 8
        yield tag(
            "details.sweep", tag("summary", tag("code", title), " ", badge), figures, open="" if is_open else None
        )


def _figure(line: Measured, measurement: Measurement) -> Markup:
    words = f" {in_ulps(measurement.ulps)} ulps of {measurement.budget:g}"
    if measurement.ulps and DTYPES[line.dtype].kind != "complex":
        words += f" at {measurement.at[:24]}"
    caption = tag(
        "figcaption", tag("b", types_of(line)), words, tag("br"), remark(line) or f"{measurement.judged:,} judged"
    )
    return tag("figure", _plot(f"The error of {line.sweep.title} in {types_of(line)}", measurement), caption)


def _plot(label: str, measurement: Measurement) -> Markup:
    points = measurement.points
    most = min(max(10.0, 2 * measurement.budget, *points.values()), _MOST_ULPS)
    decades = math.ceil(math.log10(most))
    bottom = _TOP + _HEIGHT

    def y_of(ulps: float) -> float:
        share = math.log10(max(ulps, _LEAST_ULPS) / _LEAST_ULPS) / (decades - math.log10(_LEAST_ULPS))
        return bottom - _HEIGHT * min(share, 1)

    bars = {"within": "", "bad": ""}
    for bin, ulps in points.items():
        x = _x_of(bin % BINS + 0.5, bin >= BINS)
        # The curve keeps two digits, so it may round a result up past its budget.
        kind = "bad" if measurement.breaches and ulps > 1.05 * measurement.budget else "within"
        bars[kind] += f"M{x:.0f} {bottom}V{min(y_of(ulps), bottom - 1):.0f}"
    ticks = [text("dim.index.middle", _LEFT + _WIDTH / 2, bottom + 11, "0")]
    for name, size in _TICKS.items():
        place = float(place_of(np.array(size)))
        ticks.append(text("dim.index.middle", _x_of(place, False), bottom + 11, name))
        ticks.append(text("dim.index.middle", _x_of(place, True), bottom + 11, f"-{name}"))
    for decade in sorted({0, decades // 2, decades}):
        name = f"1e{decade}" if decade > 2 else str(10**decade)
        ticks.append(text("dim.index.end", _LEFT - 4, y_of(10**decade) + 3, name))
    return svg(
        _LEFT + _WIDTH + 2,
        bottom + 14,
        label,
        rect("rule", _LEFT, _TOP, _WIDTH, _HEIGHT),
        (tag(f"path.bars.{kind}", d=path) for kind, path in bars.items() if path),
        tag("path.budget", d=f"M{_LEFT} {y_of(measurement.budget):.1f}h{_WIDTH:.0f}"),
        ticks,
    )


def _x_of(place: float, is_negative: bool) -> float:
    return _LEFT + _BAR * (BINS - place if is_negative else BINS + place)
