"""How much of users' programs was checked, as plain text."""

from collections.abc import Mapping, Sequence

from opsuite.engine.summary import ProgramReport
from opsuite.oracle.tightness import INFINITELY_FAR
from opsuite.report.terminal import plural
from opsuite.results.outcome import PASSES

_LISTED = 8


def lines_of(reports: Sequence[ProgramReport], unchecked: Mapping[str, int]) -> list[str]:
    """A program with values always gets lines of its own. Many without any share one."""
    passed = [report for report in reports if report.verdict in PASSES]
    grouped = [report for report in passed if not report.has_values]
    lines = []
    if len(grouped) > _LISTED:
        lines.append(_checked(plural(len(grouped), "program"), grouped))
        passed = [report for report in passed if report.has_values]
    for report in passed:
        lines.append(_checked(report.name, [report]))
        if report.has_values:
            lines.append(f"  {_on_given(report)}")
    others = [report for report in reports if report.verdict not in PASSES]
    for report in others[: 2 * _LISTED]:
        lines.append(f"{report.name}: {report.verdict}: {report.summary[:200]}")
        if report.deviation is not None:
            lines.append(f"  {_on_given(report)}")
    lines += [f"{count:,} not checked: {reason[:150]}" for reason, count in list(unchecked.items())[:_LISTED]]
    if len(unchecked) > _LISTED or len(others) > 2 * _LISTED:
        lines.append("... and more; --json has them all")
    return lines


def _checked(name: str, reports: Sequence[ProgramReport]) -> str:
    total = sum(report.operations for report in reports)
    whole = sum(report.checked_whole for report in reports)
    windowed = sum(report.checked_in_windows for report in reports)
    if whole == total and all(report.judged == 1 or not report.has_values for report in reports):
        line = f"{name}: 100% of {plural(total, 'operation')} checked"
    else:
        line = f"{name}: of {plural(total, 'operation')}, {whole:,} were checked as the program stands"
    if windowed:
        windows = plural(sum(report.windows for report in reports), "window")
        line += f", and {windowed:,} only in {windows} on fresh data"
    if width := max(report.width for report in reports):
        return f"{line}; bounds are at most {width:.1e} of a result's size"
    return f"{line}; exactly" if whole + windowed else line


def _on_given(report: ProgramReport) -> str:
    if report.deviation is None:
        distance = "its distance from the reference is not known"
    elif report.deviation == INFINITELY_FAR:
        distance = "it differs from the float64 reference by NaN, by infinity or from all zeros"
    else:
        distance = f"it is {report.deviation:.1e} of a result's size from the float64 reference"
    if report.judged == 1:
        return f"on the given values every operation was judged, and {distance}"
    judged = round(report.judged * report.operations)
    some = f"only {judged:,}" if judged else "none"
    return f"on the given values {some} of them could be judged; {distance}, which is no verdict"
