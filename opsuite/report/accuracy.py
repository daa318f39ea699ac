"""The errors of functions and their derivatives, as a table of text."""

import itertools
from collections.abc import Sequence

from opsuite.oracle.measurement import Measurement
from opsuite.oracle.tightness import INFINITELY_FAR
from opsuite.program.dtypes import DTYPES
from opsuite.results.accuracy import Measured
from opsuite.results.outcome import FAILURES, PASSES

_HEADINGS = ("function", "dtype", "ulps", "budget", "at", "judged", "not judged", "")
_RIGHT_ALIGNED = (2, 3, 5, 6)
# A longer table has one line for all the types of 8 bits or fewer.
_MOST_LINES = 100


def as_text(lines: Sequence[Measured]) -> list[str]:
    if not _measurements(lines):
        return []
    rows: list[tuple[str, ...]] = [_HEADINGS]
    for group in by_title(lines).values():
        narrow = [line for line in group if _bits(line) <= 8] if len(lines) > _MOST_LINES else []
        rows += [_row(line, types_of(line), [line]) for line in group if line not in narrow]
        if narrow:
            worst = max(narrow, key=_badness)
            rows.append(_row(worst, f"{types_of(worst)}, worst of {len(narrow)}", narrow))
    widths = [min(max(map(len, column)), 26) for column in zip(*rows)]
    return ["", *(_aligned(row, widths) for row in rows), "", _totals(lines)]


def by_title(lines: Sequence[Measured]) -> dict[str, list[Measured]]:
    groups: dict[str, list[Measured]] = {}
    for line in lines:
        groups.setdefault(line.sweep.title, []).append(line)
    return groups


def types_of(line: Measured) -> str:
    if line.result_dtype:
        return f"{DTYPES[line.dtype].short}->{DTYPES[line.result_dtype].short}"
    return line.dtype if DTYPES[line.dtype].bits > 8 else DTYPES[line.dtype].short


def in_ulps(ulps: float) -> str:
    if ulps >= INFINITELY_FAR:
        return "inf"
    return f"{ulps:.2f}" if ulps < 1000 else f"{ulps:.2g}"


def remark(line: Measured) -> str:
    """What is the matter with it, if anything."""
    if line.verdict in PASSES:
        return ""
    said = []
    if line.measurement and (wrong := line.measurement.outside("wrong")):
        said.append(f"{wrong:,} wrong")
    if line.measurement and (excusable := line.measurement.outside("excusable")):
        said.append(f"{excusable:,} {'miss the tolerance' if line.sweep.derivative == 'none' else 'lose digits'}")
    words = ", ".join(said) or line.verdict
    if line.verdict not in FAILURES:
        return words
    return f"{words} (known)" if line.known else f"{words} (NEW)"


def _bits(line: Measured) -> int:
    return min(DTYPES[name].bits for name in (line.dtype, line.result_dtype) if name)


def _badness(line: Measured) -> tuple[bool, bool, float]:
    failed = line.verdict in FAILURES
    return failed and not line.known, failed, line.measurement.ulps if line.measurement else -1


def _row(line: Measured, types: str, counted: Sequence[Measured]) -> tuple[str, ...]:
    if not (measurement := line.measurement):
        return line.sweep.title, types, "", "", "", "", "", remark(line)
    measurements = _measurements(counted)
    return (
        line.sweep.title,
        types,
        in_ulps(measurement.ulps) if measurement.at else "",
        f"{measurement.budget:g}",
        measurement.at if measurement.ulps else "",
        f"{sum(each.judged for each in measurements):,}",
        f"{sum(each.unjudged for each in measurements):,}",
        remark(line),
    )


def _aligned(row: Sequence[str], widths: Sequence[int]) -> str:
    cells = (
        cell.rjust(width) if column in _RIGHT_ALIGNED else cell.ljust(width)
        for column, cell, width in zip(itertools.count(), row, widths)
    )
    return "  ".join(cells).rstrip()


def _measurements(lines: Sequence[Measured]) -> list[Measurement]:
    return [line.measurement for line in lines if line.measurement]


def _totals(lines: Sequence[Measured]) -> str:
    judged = sum(each.judged for each in _measurements(lines))
    unjudged = sum(each.unjudged for each in _measurements(lines))
    return (
        f"{judged:,} results judged. Nothing is promised of {unjudged:,} more, "
        "such as a derivative outside its function's domain."
    )
