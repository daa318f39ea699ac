"""The verdicts of a session, counted."""

import collections
from typing import Any

from opsuite.cases.case import Case
from opsuite.runner.outcome import Outcome
from opsuite.session.coverage import Coverage


class Counts:
    def __init__(self) -> None:
        self.verdicts: collections.Counter[str] = collections.Counter()
        self.reasons: dict[str, collections.Counter[str]] = {
            "unsupported": collections.Counter(),
            "skipped": collections.Counter(),
        }
        self.internal: dict[str, dict[str, Any]] = {}
        """Bugs of opsuite's own, one for each symptom."""
        self.weak = 0
        self.coverage = Coverage()

    @property
    def cases(self) -> int:
        return sum(self.verdicts.values())

    @property
    def checked(self) -> int:
        return self.cases - sum(self.verdicts[verdict] for verdict in ("unsupported", "skipped", "internal"))

    def add(self, case: Case, outcome: Outcome) -> None:
        self.verdicts[outcome.verdict] += 1
        self.weak += outcome.weak
        self.coverage.add(case, outcome)
        if outcome.verdict in self.reasons:
            self.reasons[outcome.verdict][outcome.symptom or outcome.summary] += 1
        if outcome.verdict == "internal":
            self.internal.setdefault(
                outcome.symptom, {"summary": outcome.summary, "case": case.to_json(), **outcome.evidence}
            )
