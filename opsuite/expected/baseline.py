"""A record of every case's verdict, and what changed since."""

import dataclasses
import json
from collections.abc import Collection
from pathlib import Path

from opsuite.cases.case import Case
from opsuite.database import migration
from opsuite.errors import CaseError, InputError
from opsuite.formats.text import read_text
from opsuite.program.records import decode
from opsuite.results.outcome import FAILURES, NO_SUCH_SETTING, PASSES, Outcome, Verdict


def line(case: Case, outcome: Outcome) -> str:
    record: dict[str, object] = {"verdict": outcome.verdict, "case": case.to_json()}
    if outcome.wrong_results:
        record["wrong_results"] = outcome.wrong_results
    if outcome.wrong_operations:
        record["wrong_operations"] = outcome.wrong_operations
    if outcome.mismatch and not outcome.mismatch.varies:
        record["wrong"] = outcome.mismatch.wrong
    return json.dumps(record) + "\n"


@dataclasses.dataclass(frozen=True)
class Regression:
    name: str
    verdict: str
    summary: str
    case: Case


@dataclasses.dataclass(frozen=True)
class Improvement:
    name: str
    case: Case


@dataclasses.dataclass(frozen=True)
class Changes:
    regressions: tuple[Regression, ...]
    improvements: tuple[Improvement, ...]
    improved: int
    unchanged: int
    """How many cases fail as they did."""


@dataclasses.dataclass(frozen=True)
class _Extent:
    """How much was wrong, where the record says."""

    results: tuple[int, ...]
    elements: int | None
    operations: int | None

    def covers(self, outcome: Outcome) -> bool:
        # The same fault may leave other garbage from one run to the next.
        if outcome.mismatch and self.elements and outcome.mismatch.wrong > 2 * self.elements:
            return False
        if self.operations and outcome.wrong_operations > self.operations:
            return False
        return not self.results or set(outcome.wrong_results) <= set(self.results)


class Baseline:
    def __init__(self, path: Path):
        self.verdicts: dict[Case, str] = {}
        self._extents: dict[Case, _Extent] = {}
        self._regressions: list[Regression] = []
        self._improvements: list[Improvement] = []
        self._unchanged = 0
        for number, text in enumerate(read_text(path).split("\n"), 1):
            try:
                if text.strip():
                    record = json.loads(text)
                    case = Case.from_json(migration.case(record["case"]))
                    self.verdicts[case] = decode(Verdict, record["verdict"], "verdict")
                    self._extents[case] = _Extent(
                        results=decode(tuple[int, ...], record.get("wrong_results", []), "results"),
                        elements=decode(int | None, record.get("wrong"), "wrong"),
                        operations=decode(int | None, record.get("wrong_operations"), "wrong_operations"),
                    )
            except (CaseError, json.JSONDecodeError) as error:
                raise InputError(f"{path}:{number}: {getattr(error, 'msg', error)}") from None
            except (KeyError, TypeError, RecursionError):
                raise InputError(
                    f"{path}:{number}: a line needs a verdict and a case, as --record writes them"
                ) from None
        if not self.verdicts:
            raise InputError(f"{path} records no case")
        self._by_label = {case.label: verdict for case, verdict in self.verdicts.items() if case.label}

    def expects(self, case: Case, outcome: Outcome) -> bool:
        """Whether this very case failed so, in no fewer results and in at least half as many elements."""
        return self.verdicts.get(case) == outcome.verdict and self._extents[case].covers(outcome)

    def names_beside(self, names: Collection[str]) -> list[str]:
        """Of the programs that it records, those that are not among these."""
        return [case.label for case in self.verdicts if case.label and case.label not in names and case.op == "graph"]

    def add(self, case: Case, outcome: Outcome) -> None:
        if outcome.symptom == NO_SUCH_SETTING:  # XLA renames its options freely, and no result has changed by that.
            return
        before = self._before(case)
        got_worse = not outcome.passed if before in PASSES else outcome.failed and before not in FAILURES
        if got_worse:
            self._regressions.append(Regression(case.name, outcome.verdict, outcome.summary, case))
        elif outcome.failed and self.expects(case, outcome):
            self._unchanged += 1
        elif outcome.passed and before not in (None, *PASSES):
            self._improvements.append(Improvement(case.name, case))

    def changes(self) -> Changes:
        return Changes(tuple(self._regressions), tuple(self._improvements), len(self._improvements), self._unchanged)

    def _before(self, case: Case) -> str | None:
        """Another JAX may lower a program to other steps, so a program is also known by its name."""
        return self.verdicts.get(case) or self._by_label.get(case.label)
