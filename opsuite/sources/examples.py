"""What a run of a kernel showed of the sizes that its example arguments have."""

import collections
import dataclasses
from collections.abc import Iterable

from opsuite.cases.case import Case
from opsuite.engine.summary import Summary
from opsuite.ops.kernel.geometry import Kernel
from opsuite.results.outcome import NOT_BORNE_OUT, ONLY_SCALED_DOWN, Outcome


class ExampleAccount:
    def __init__(self, openers: Iterable[Case] = ()):
        """The run must check each of the `openers` that has the example's own sizes."""
        self._unchecked = {case.name: "the run ended first" for case in openers if _has_own_sizes(case)}
        self._doubts: list[str] = []

    def add(self, case: Case, outcome: Outcome) -> None:
        if outcome.symptom == NOT_BORNE_OUT:
            self._doubts.append(f"a failure that larger sizes did not settle ({case.name}: {outcome.summary})")
        if not _has_own_sizes(case):
            return
        if outcome.checked:
            self._unchecked.pop(case.name, None)
        else:
            self._unchecked[case.name] = outcome.summary

    def completed(self, summary: Summary) -> Summary:
        """A failure that only scaling caused is no case of the kernel's."""
        unchecked = [f"the example's own sizes ({reason})" for reason in self._unchecked.values()]
        summary = dataclasses.replace(summary, missed=(*summary.missed, *self._doubts[:1], *unchecked[:1]))
        unsupported = dict(summary.unsupported)
        if not (count := unsupported.pop(ONLY_SCALED_DOWN, 0)):
            return summary
        verdicts = collections.Counter(summary.verdicts) - collections.Counter(unsupported=count)
        caveat = f"scaled cases that are left out, since their failure went away at a size of the example: {count:,}"
        return dataclasses.replace(
            summary,
            cases=summary.cases - count,
            verdicts=dict(verdicts),
            unsupported=unsupported,
            caveats=(*summary.caveats, caveat),
        )


def _has_own_sizes(case: Case) -> bool:
    return isinstance(case.geometry, Kernel) and case.geometry.restores_a_size and not case.geometry.scaled_down
