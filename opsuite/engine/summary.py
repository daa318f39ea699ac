"""What a run came to. The terminal, the JSON and the exit status all follow from it."""

import dataclasses
from collections.abc import Mapping

from opsuite.cases.case import Case
from opsuite.database.finding import Finding
from opsuite.database.history import Checked
from opsuite.expected.baseline import Changes
from opsuite.expected.xfail import Use
from opsuite.program import records
from opsuite.results.accuracy import Measured
from opsuite.results.environment import Environment, Traits
from opsuite.results.inspection import Profile
from opsuite.results.outcome import FAILURES, PASSES
from opsuite.results.scorecard import Scorecard


@dataclasses.dataclass(frozen=True)
class Bug:
    """One of opsuite's own."""

    summary: str
    case: Case
    log: str


@dataclasses.dataclass(frozen=True)
class Seen:
    """A finding that the run met."""

    finding: Finding
    excused: bool
    reproducer: str | None
    """The path of its script."""
    count: int = 1
    first_seen_seconds: float = 0.0
    status: str | None = None
    """Where it was replayed."""

    def to_json(self) -> records.Json:
        finding = self.finding
        return {
            "id": finding.id,
            "op": finding.case.op,
            "verdict": finding.outcome.verdict,
            "known": self.excused,
            "catalogue": finding.catalogue,
            "summary": ": ".join(filter(None, [finding.place, finding.case.name, finding.outcome.summary])),
            "place": finding.place or None,
            "case": finding.case.to_json(),
            "reproducer": self.reproducer,
            "private": finding.private_report or finding.case.geometry.is_private or bool(finding.withheld),
            "conditions": [condition.to_json() for condition in finding.conditions],
            "partial": not (finding.variation and finding.variation.exact),
            "flaky": bool(finding.flaky),
            "target": finding.target,
            "count": self.count,
            "first_seen_seconds": round(self.first_seen_seconds, 2),
            "status": self.status,
        }


@dataclasses.dataclass(frozen=True, kw_only=True)
class ProgramReport:
    """How much of one program was checked, and how tightly. The counts are of operations."""

    name: str
    verdict: str
    summary: str
    operations: int
    checked_whole: int
    checked_in_windows: int
    """Those that its values leave idle, as in a branch that is not taken, and that were checked alone on fresh data."""
    windows: int
    unchecked: Mapping[str, int]
    width: float
    """The relative error that would have shown in nine of ten operations that round."""
    has_values: bool
    judged: float
    """The share of its operations that were judged on the given values."""
    deviation: float | None
    """The largest distance of a result from the reference, as a share of that result's largest element."""
    sensitivity: float | None
    """The relative error that would have shown in any result."""
    place: str | None
    notes: tuple[str, ...]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Summary:
    """A field that is None does not apply to the run."""

    cases: int
    seconds: float
    verdicts: Mapping[str, int]
    weak: int
    sampled: int = 0
    """How many of the weak passes looked only at a sample of a large result."""
    idle: int
    """How many of the passes never called the target."""
    judged: int
    """How many of the passes are neither weak nor idle."""
    unsupported: Mapping[str, int]
    skipped: Mapping[str, int]
    internal: tuple[Bug, ...]
    coverage: Checked
    environment: Environment
    traits: Traits
    caveats: tuple[str, ...] = ()
    """What its subject leaves out of every case."""
    compiler_settings: Mapping[str, int]
    """How many cases ran under each."""
    autotuner_candidates: int | None = None
    estimated: int = 0
    """The cases whose bound was estimated, and not derived."""
    bound_used: float | None = None
    """Of a kernel: the largest share of its bound that any element's error took in a passing case."""

    findings: tuple[Seen, ...] = ()
    xfail: tuple[Use, ...] | None = None
    baseline: Changes | None = None
    interrupted: bool = False
    bad_input: tuple[str, ...] = ()
    hindrances: tuple[str, ...] = ()
    """What else kept the run from doing all that it should, such as a backend that stopped or a full disk."""
    unsaved: str | None = None
    """Why the database could not be written."""

    notes: tuple[str, ...] = ()
    """What the source has to say of its cases."""
    missed: tuple[str, ...] = ()
    """What was asked for by name, and was not judged."""
    not_reached: int | None = None
    seed: int | None = None
    sources: records.Json | None = None
    programs: tuple[ProgramReport, ...] | None = None
    profiles: tuple[Profile, ...] = ()
    unchecked: Mapping[str, int] | None = None
    scorecard: Scorecard | None = None
    accuracy: tuple[Measured, ...] | None = None
    min_passes: int | None = None
    ran_all_expected: bool = False
    """Whether every case ran that the file of expected failures describes."""
    replayed: Mapping[str, str] | None = None
    unreadable: Mapping[str, str] | None = None
    entries: Mapping[str, str] | None = None

    @property
    def passes(self) -> int:
        return sum(self.verdicts.get(verdict, 0) for verdict in PASSES)

    @property
    def has_too_few_passes(self) -> bool:
        return self.min_passes is not None and self.passes < self.min_passes

    @property
    def checked(self) -> int:
        return self.passes + sum(self.verdicts.get(verdict, 0) for verdict in FAILURES)

    @property
    def new(self) -> list[Seen]:
        return [seen for seen in self.findings if not seen.excused]

    def to_json(self) -> records.Json:
        fields = _given(records.encode(self, whole=True))
        for name in ("traits", "notes", "profiles", "ran_all_expected"):
            del fields[name]
        changes = fields.pop("baseline", {})
        return fields | changes | {"coverage": _given(fields["coverage"])}


def _given(fields: records.Json) -> records.Json:
    return {name: value for name, value in fields.items() if value is not None}
