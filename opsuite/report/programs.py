"""How much of users' programs was checked, as plain text."""

import collections
from collections.abc import Sequence

from opsuite.engine.whole import Coverage
from opsuite.report.terminal import plural
from opsuite.results.outcome import PASSES

_LISTED = 8


def lines_of(coverages: Sequence[Coverage]) -> list[str]:
    """A line for each of a few programs, or one for them all; and what was left unchecked."""
    if len(coverages) <= _LISTED:
        lines = [line for each in coverages for line in _described(each.name, [each])]
    else:
        lines = _described(plural(len(coverages), "program"), coverages)
    others = [each for each in coverages if each.verdict not in PASSES]
    lines += [f"{each.name}: {each.verdict}: {each.summary[:200]}" for each in others[: 2 * _LISTED]]
    unchecked = sum((collections.Counter(each.unchecked) for each in coverages), collections.Counter[str]())
    lines += [f"{count:,} not checked: {reason[:150]}" for reason, count in unchecked.most_common(_LISTED)]
    return lines + ["... and more; --json has them all"] * (len(unchecked) > _LISTED)


def _described(name: str, coverages: Sequence[Coverage]) -> list[str]:
    total, whole, windowed, windows = (
        sum(getattr(each, field) for each in coverages)
        for field in ("operations", "checked_whole", "checked_in_windows", "windows")
    )
    share = (whole + windowed) * 100 // total if total else 100
    line = f"{name}: {share}% of {plural(total, 'operation')} checked"
    if windowed:
        line += f", {whole:,} as the program stands and {windowed:,} only in {plural(windows, 'window')} on fresh data"
    width, deviations = max(each.width for each in coverages), [c.deviation for c in coverages if c.deviation]
    lines = [
        line
        + (f"; bounds are at most {width:.1e} of a result's size" if width else "; exactly" if whole + windowed else "")
    ]
    if deviations and windowed:
        lines.append(
            f"  on the given values it is within {max(deviations):.1e} of the float64 reference, which is no verdict"
        )
    return lines
