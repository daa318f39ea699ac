"""What became of one case."""

import dataclasses
from typing import Any, Literal

Verdict = Literal["pass", "inexact", "unsupported", "skipped", "wrong", "error", "crash", "hang", "internal"]
"""`internal` is a bug of opsuite's own."""

PASSES = ("pass", "inexact")
FAILURES = ("wrong", "error", "crash", "hang")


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
    evidence: dict[str, Any] = dataclasses.field(default_factory=dict)
    weak: bool = False
    """It passed, on data that could not show every fault."""
    seconds: float = 0.0

    @property
    def passed(self) -> bool:
        return self.verdict in PASSES

    @property
    def failed(self) -> bool:
        return self.verdict in FAILURES

    @property
    def out_of_time(self) -> bool:
        return self.same_symptom(OUT_OF_TIME)

    @property
    def of_range(self) -> bool:
        """Whether it looks like rounding or overflow, and took data on which one of them occurs."""
        return self.evidence.get("pattern") in ("lost precision", "saturated") and not self.evidence.get("in_range")

    def fails_like(self, first: "Outcome") -> bool:
        """Whether this may be the fault of `first`. Rounding or overflow cannot have spoilt data that had neither."""
        return self.same_symptom(first) and not (self.of_range and first.evidence.get("in_range"))

    def same_symptom(self, other: "Outcome") -> bool:
        return (self.verdict, self.symptom) == (other.verdict, other.symptom)


OUT_OF_TIME = Outcome("skipped", "out of time", "out of time")
"""Of a trial that its budget did not cover."""
