"""The exit status of any run, from its summary. The Python entry points raise by the same decision."""

import dataclasses
import enum
from collections.abc import Sequence

from opsuite.engine.summary import Summary
from opsuite.errors import CannotRun, InputError, printable
from opsuite.results.difference import Difference


class Status(enum.IntEnum):
    RIGHT = 0
    """It was judged, and is right."""
    WRONG = 1
    """Something is wrong that nobody has accepted."""
    BAD_INPUT = 2
    NOT_JUDGED = 3
    """Nothing is wrong, but what was asked for was not judged."""


@dataclasses.dataclass(frozen=True)
class Conclusion:
    status: Status
    reason: str = ""
    """What the findings do not say."""

    def raise_unless_judged(self, details: Sequence[str] = ()) -> None:
        if self.status == Status.BAD_INPUT:
            raise InputError(self.reason)
        if self.status == Status.NOT_JUDGED:
            raise CannotRun(printable("\n  ".join([self.reason, *details])))


def conclusion(summary: Summary, is_shard: bool = False) -> Conclusion:
    """Among absltest's shards some get no test, or only weak ones. Each passes, as in absltest."""
    problems = "\n".join([*summary.bad_input, *summary.hindrances])
    if _is_wrong(summary):
        return Conclusion(Status.WRONG, problems)
    if summary.bad_input:
        return Conclusion(Status.BAD_INPUT, problems)
    if reason := problems or _why_not_judged(summary, is_shard):
        return Conclusion(Status.NOT_JUDGED, reason)
    return Conclusion(Status.RIGHT)


def conclusion_of_two(difference: Difference | None, summaries: Sequence[Summary]) -> Conclusion:
    """Of a comparison, and of the runs that it took. One side may speak for what the other could not judge."""
    own = [conclusion(summary) for summary in summaries]
    if difference and difference.verdict == "differs":
        own.append(Conclusion(Status.WRONG))
    for status in (Status.WRONG, Status.BAD_INPUT):
        if ends := [end for end in own if end.status == status]:
            return ends[0]
    is_judged = difference is not None and difference.verdict is not None
    hindered = (end for end, summary in zip(own, summaries) if summary.hindrances or not is_judged)
    if end := next((end for end in hindered if end.status == Status.NOT_JUDGED), None):
        return end
    if difference and not is_judged:
        return Conclusion(Status.NOT_JUDGED, "the difference could not be judged")
    return Conclusion(Status.RIGHT)


def _is_wrong(summary: Summary) -> bool:
    if summary.new:
        return True
    if summary.baseline and summary.baseline.regressions:
        return True
    if summary.has_too_few_passes:
        return True
    return summary.entries is not None and "fails otherwise" in summary.entries.values()


def _why_not_judged(summary: Summary, is_shard: bool) -> str:
    if summary.internal:
        return "it hit a bug of its own; please report the above"
    if summary.interrupted:
        return "interrupted before everything had run"
    if summary.missed:
        more = f" and {len(summary.missed) - 3:,} more" if len(summary.missed) > 3 else ""
        return f"not judged in full: {', '.join(summary.missed[:3])}{more}"
    if is_shard and (summary.checked or not summary.cases):
        return ""
    if not summary.checked:
        return "no finding was checked" if summary.replayed is not None else "no case was checked"
    if summary.traits.declares_its_cases and 2 * summary.checked < summary.cases:
        unchecked = summary.cases - summary.checked
        reason = f"{unchecked:,} of {summary.cases:,} cases were refused or skipped"
        if summary.unsupported:
            reason += '. If the kernel is right to refuse them, DOMAIN["sizes"] can say which it takes'
        return reason
    if summary.judged or not summary.passes:  # Without a pass, all that ran fails in ways that are accepted.
        return ""
    if summary.idle == summary.passes:
        return "no case that passed called the target"
    return "every pass was weak, so a wrong result could have passed too"
