"""What became of one case."""

import dataclasses
from typing import Any, Literal

from opsuite.cases.compiler_settings import FORCED
from opsuite.errors import require
from opsuite.ops.accuracy.geometry import Sweep
from opsuite.oracle.evidence import Mismatch
from opsuite.oracle.fills import EXAMPLE
from opsuite.oracle.measurement import Breach, Grade, Measurement
from opsuite.oracle.stored import StoredFill
from opsuite.program import records
from opsuite.results.inspection import Inspection

Verdict = Literal[
    "pass", "inexact", "unsupported", "skipped", "wrong", "error", "crash", "hang", "unstable", "differs", "internal"
]
"""`unstable` is a program whose own arithmetic spoils a result, and `differs` one that is right on each of two releases
and not the same. `internal` is a bug of opsuite's own."""

PASSES = ("pass", "inexact")
FAILURES = ("wrong", "error", "crash", "hang", "unstable", "differs")
# The symptoms that opsuite words itself, and acts on. Databases hold them.
WRONG_VALUES = "wrong values"
LOST_DIGITS = "a derivative loses its digits"
MISSED_TOLERANCE = "a tolerance is accepted and missed"
WRONG_SHAPE = "wrong shape"
WRONG_DTYPE = "wrong dtype"
OUT_OF_MEMORY = "out of memory"
MEMORY_FAULT = "memory fault"
WRONG = "WRONG RESULT"
"""What a reproducer says of one."""
ERRATIC = "refused at some sizes or neighbours only: "
NO_SUCH_SETTING = "the compiler setting is not available"
ONLY_SCALED_DOWN = "it fails only when its example is scaled down"
NOT_BORNE_OUT = "it fails scaled down, and larger sizes could neither confirm nor refute that"


def symptom_of_sweep(sweep: Sweep, grade: Grade) -> str:
    if grade == "wrong":
        return WRONG_VALUES
    return MISSED_TOLERANCE if sweep.derivative == "none" else LOST_DIGITS


@dataclasses.dataclass(frozen=True)
class Trace:
    """What an exception, a dead process or a timeout left behind."""

    log: str = ""
    origin: str = ""
    """What tells apart errors with one first line: where it was raised, and the rest of its message."""
    status: int | None = None
    timeout: float = 0.0
    max_memory: float = 0.0
    """The limit that it was killed for passing, in GB."""
    erratic: bool = False
    """Whether it is a refusal that comes and goes with sizes."""


@dataclasses.dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    summary: str = ""
    """One line."""
    symptom: str = ""
    """The summary without what varies from case to case."""
    specific: bool = False
    """Whether the symptom names one check in JAX or XLA, and so one cause."""
    stage: str = ""
    """Where it ended: `tracing`, `compiling` or `running`."""
    trace: Trace = Trace()
    mismatch: Mismatch | None = None
    wrong_results: tuple[int, ...] = ()
    """Of a case with several results: the positions of all that were wrong."""
    wrong_operations: int = 0
    """Of a whole program: how many were wrong, counting one for each kind on a line."""
    data: StoredFill | None = None
    """What it was running on when it failed."""
    weak: bool = False
    """It passed, on data that could not show every fault."""
    sampled: bool = False
    """It passed, but only a sample of its elements was looked at. Such a pass is weak."""
    idle: bool = False
    """It never called the target, and so says nothing of that."""
    estimated: bool = False
    """Its bound was estimated by perturbing the reference, and not derived."""
    bound_used: float | None = None
    """Where it was asked for: the largest share of its bound that any element's error took."""
    measurement: Measurement | None = None
    """Of a sweep, where it was asked for."""

    inspection: Inspection | None = None
    """Of a program that was judged on its own values. No finding keeps it."""
    seed: int | None = None
    """Where it failed on the data of another seed than the case's own."""
    candidate: str | None = None
    """Where the autotuner's choice passed, and this other kernel of those that it tried failed."""
    candidates: int = dataclasses.field(default=0, compare=False)
    """How many of the autotuner's candidates were checked."""
    seconds: float = dataclasses.field(default=0.0, compare=False)

    @classmethod
    def without_setting(cls, name: str) -> "Outcome":
        return cls("skipped", f"the compiler setting {name} is not available here", NO_SUCH_SETTING)

    @classmethod
    def of_wrong_values(cls, summary: str, mismatch: Mismatch | None, data: StoredFill | None = None) -> "Outcome":
        return cls("wrong", summary, WRONG_VALUES, stage="running", mismatch=mismatch, data=data)

    @property
    def passed(self) -> bool:
        return self.verdict in PASSES

    @property
    def is_on_example(self) -> bool:
        """Whether it failed on the values of a kernel's example arguments, which are private."""
        return any(fill == EXAMPLE for fill in (self.data and self.data.name, self.mismatch and self.mismatch.fill))

    @property
    def failed(self) -> bool:
        return self.verdict in FAILURES

    @property
    def checked(self) -> bool:
        return self.passed or self.failed

    @property
    def out_of_time(self) -> bool:
        return self.same_symptom(OUT_OF_TIME)

    @property
    def options(self) -> dict[str, str]:
        """For the compiler, beyond those of the case: what it takes to fail again."""
        return {FORCED: self.candidate} if self.candidate else {}

    @property
    def signature(self) -> str:
        """What tells apart failures with one symptom. It is empty where nothing does."""
        return self.mismatch.signature if self.mismatch else self.trace.origin

    @property
    def breaches(self) -> tuple[Breach, ...]:
        """Of a sweep. Only a request that measures gets them listed."""
        return self.measurement.breaches if self.measurement else ()

    def is_free_of(self, failure: "Outcome") -> bool:
        """Whether it passed, in a way that would have shown that failure."""
        return self.passed and not self.idle and not (self.weak and failure.mismatch)

    def same_symptom(self, other: "Outcome") -> bool:
        return (self.verdict, self.symptom) == (other.verdict, other.symptom)

    def to_json(self) -> records.Json:
        """The trace and the mismatch share one object, `evidence`."""
        plain = records.encode(dataclasses.replace(self, trace=Trace(), mismatch=None))
        found = {}
        if self.mismatch:
            found = records.encode(self.mismatch, whole=True)
        elif self.failed:
            found = {"log": ""}
        evidence = found | records.encode(self.trace)
        always = {name: getattr(self, name) for name in ("verdict", "summary", "symptom", "specific", "stage")}
        return always | plain | {"evidence": evidence}

    @classmethod
    def from_json(cls, data: Any) -> "Outcome":
        require(isinstance(data, dict) and isinstance(data.get("evidence", {}), dict), "it must be an object")
        fields = dict(data)
        evidence = dict(data.get("evidence", {}))
        fields.pop("evidence", None)
        fields["trace"] = {name: evidence.pop(name) for name in records.hints(Trace) if name in evidence}
        return records.decode_record(cls, fields | {"mismatch": evidence or None}, "outcome")


OUT_OF_TIME = Outcome("skipped", "out of time", "out of time")
"""Of a trial that its budget did not cover."""
DEVICE_FULL = Outcome("skipped", "the device ran out of memory", OUT_OF_MEMORY)
OVER_BUDGET = Outcome("skipped", "it needs more memory than a search allows; --max-memory sets the limit")
