"""The verdicts of a session, counted."""

import collections
import dataclasses
import time
from collections.abc import Iterable, Mapping

from opsuite.cases.case import Case
from opsuite.cases.compiler_settings import EVERY_CANDIDATE
from opsuite.cases.domain import Domain
from opsuite.database.history import Checked
from opsuite.program import records
from opsuite.results.environment import Environment
from opsuite.results.outcome import FAILURES, PASSES, Outcome
from opsuite.results.scorecard import Scorecard
from opsuite.search.coverage import Coverage


@dataclasses.dataclass(frozen=True)
class Bug:
    """One of opsuite's own."""

    summary: str
    case: Case
    log: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Summary:
    """All that a session reports but its findings."""

    cases: int
    seconds: float
    verdicts: Mapping[str, int]
    weak: int
    unsupported: Mapping[str, int]
    skipped: Mapping[str, int]
    internal: tuple[Bug, ...]
    coverage: Checked
    interrupted: bool
    environment: Environment
    compiler_settings: Mapping[str, int]
    """How many cases ran under each."""
    autotuner_candidates: int | None = None
    """How many were checked, where any case asked for that."""
    seed: int | None = None
    not_reached: int | None = None
    scorecard: Scorecard | None = None
    bound_used: float | None = None
    """Of a kernel: the largest share of its bound that any element's error took in a passing case."""

    @property
    def checked(self) -> int:
        return sum(self.verdicts.get(verdict, 0) for verdict in (*PASSES, *FAILURES))

    def to_json(self) -> records.Json:
        def given(fields: records.Json) -> records.Json:
            return {name: value for name, value in fields.items() if value is not None}

        fields = given(records.encode(self, whole=True))
        return fields | {"coverage": given(fields["coverage"])}


def totals(verdicts: Iterable[str], started: float, environment: Environment | None) -> records.Json:
    """The part of a summary that every command writes to `--json`. `started` is by `time.monotonic`."""
    counts = collections.Counter(verdicts)
    return {
        "cases": counts.total(),
        "seconds": round(time.monotonic() - started, 2),
        "verdicts": dict(counts),
        "environment": environment.to_json() if environment else {},
    }


class Counts:
    def __init__(self) -> None:
        self.verdicts: collections.Counter[str] = collections.Counter()
        self.reasons = {verdict: collections.Counter[str]() for verdict in ("unsupported", "skipped")}
        self.internal: dict[str, Bug] = {}
        """One for each symptom."""
        self.weak = self.candidates = 0
        self.compiler_settings: collections.Counter[str] = collections.Counter()
        self.bound_used: float | None = None
        self.coverage = Coverage()

    @property
    def cases(self) -> int:
        return sum(self.verdicts.values())

    @property
    def checked(self) -> int:
        return sum(self.verdicts[verdict] for verdict in (*PASSES, *FAILURES))

    def add(self, case: Case, outcome: Outcome) -> None:
        self.verdicts[outcome.verdict] += 1
        self.weak += outcome.weak
        self.candidates += outcome.candidates
        self.compiler_settings[case.context.compiler_setting] += 1
        if outcome.tightness and case.geometry.operator.is_users:
            self.bound_used = max(self.bound_used or 0.0, outcome.tightness.used)
        self.coverage.add(case, outcome)
        if outcome.verdict in self.reasons:
            self.reasons[outcome.verdict][outcome.symptom or outcome.summary] += 1
        if outcome.verdict == "internal":
            self.internal.setdefault(outcome.symptom, Bug(outcome.summary, case, outcome.trace.log))

    def summary(self, environment: Environment, seconds: float, domain: Domain | None, interrupted: bool) -> Summary:
        """`domain` is what the cases were drawn from, if they were drawn."""
        return Summary(
            cases=self.cases,
            seconds=round(seconds, 2),
            verdicts=dict(self.verdicts),
            weak=self.weak,
            unsupported=dict(self.reasons["unsupported"].most_common()),
            skipped=dict(self.reasons["skipped"].most_common()),
            internal=tuple(self.internal.values()),
            coverage=self.coverage.checked(domain),
            interrupted=interrupted,
            environment=environment,
            compiler_settings=dict(self.compiler_settings.most_common()),
            autotuner_candidates=self.candidates if EVERY_CANDIDATE in self.compiler_settings else None,
            bound_used=self.bound_used,
        )
