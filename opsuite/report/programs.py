"""How much of users' programs was checked, as plain text."""

from collections.abc import Mapping, Sequence

from opsuite.engine.summary import ProgramReport
from opsuite.report.terminal import plural, sentence
from opsuite.results.outcome import PASSES

_LISTED = 8


def lines_of(reports: Sequence[ProgramReport], unchecked: Mapping[str, int]) -> list[str]:
    """A program with values always gets lines of its own. Many without any share one."""
    passed = [report for report in reports if report.verdict in PASSES]
    grouped = [report for report in passed if not report.has_values]
    lines = []
    if len(grouped) > _LISTED:
        lines.append(_judged(plural(len(grouped), "program"), grouped))
        passed = [report for report in passed if report.has_values]
    for report in passed:
        lines.append(_judged(report.name, [report]))
        lines += [f"  {sentence(note)}" for note in report.notes]
    others = [report for report in reports if report.verdict not in PASSES]
    for report in others[: 2 * _LISTED]:
        lines.append(f"{report.name}: {report.verdict}: {report.summary[:300]}")
        lines += [f"  {sentence(note)}" for note in report.notes]
    lines += [f"{count:,} not checked: {reason[:150]}" for reason, count in list(unchecked.items())[:_LISTED]]
    if len(unchecked) > _LISTED or len(others) > 2 * _LISTED:
        lines.append("... and more; --json has them all")
    return lines


def _judged(name: str, reports: Sequence[ProgramReport]) -> str:
    total = sum(report.operations for report in reports)
    judged = sum(report.checked_whole for report in reports)
    values = "the given values" if all(report.has_values for report in reports) else "generated values"
    share = "100%" if judged == total else f"{judged:,}"
    line = f"{name}: {share} of {plural(total, 'operation')} checked on {values}"
    idle = total - judged - sum(sum(report.unchecked.values()) for report in reports)
    if idle:
        alone = sum(report.checked_in_windows for report in reports)
        line += f"; those leave {idle:,} idle, of which {alone:,} were checked on fresh data"
    return f"{line}.{_would_have_shown(reports)}"


def _would_have_shown(reports: Sequence[ProgramReport]) -> str:
    sentences = ""
    if width := max(report.width for report in reports):
        sentences += f" For 90% of the operations, a relative error of {width:.0e} would have shown."
    results = [report.sensitivity for report in reports if report.sensitivity is not None]
    if len(results) == len(reports) and max(results):
        sentences += f" In a result, a relative error of {max(results):.0e} would have shown."
    return sentences
