"""What judging a program on its own values found."""

import dataclasses
from collections.abc import Mapping, Sequence

from opsuite.cases.case import Case
from opsuite.oracle.evidence import Mismatch

NAMED_LINES = 3
_MOST_PLOTTED = 700


@dataclasses.dataclass(frozen=True)
class StepFault:
    """An operation whose result is wrong for the operands that the device gave it."""

    place: str
    summary: str
    mismatch: Mismatch | None = None
    """None for a loop that takes other turns than it should."""
    cases: tuple[Case, ...] = ()
    """The operation by itself: a part of it on its real operands, and all of it on generated ones."""


@dataclasses.dataclass(frozen=True)
class StepError:
    """The worst execution of one operation. Both figures are shares of its result's size."""

    place: str
    kind: str
    error: float
    allowance: float
    is_wrong: bool = False


@dataclasses.dataclass(frozen=True)
class Profile:
    """Each operation's error along one program."""

    name: str
    steps: tuple[StepError, ...]
    is_of_two: bool = False
    """Whether its errors are the distances between two runs, and its allowances their noise."""


def thinned(steps: Sequence[StepError]) -> tuple[StepError, ...]:
    """Of each stretch of a long program, the step that comes nearest to its allowance."""
    stride = -(-len(steps) // _MOST_PLOTTED) or 1
    stretches = (steps[start : start + stride] for start in range(0, len(steps), stride))
    return tuple(max(each, key=lambda x: (x.is_wrong, x.error / (x.allowance or 1))) for each in stretches)


@dataclasses.dataclass(frozen=True)
class Share:
    """One kind of rounding, and how much of a result's squared error it accounts for."""

    name: str
    cure: str
    share: float
    lines: tuple[str, ...]
    """Those that round most."""

    def __str__(self) -> str:
        where = f", most of all at {', '.join(self.lines)}," if self.lines else ""
        return f"{self.name}{where} accounts for {self.share:.0%} of it; {self.cure}"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Inspection:
    operations: int
    judged: int
    unchecked: Mapping[str, int] = dataclasses.field(default_factory=dict)
    """The operations that ran and could not be judged, by reason."""
    idle: tuple[Case, ...] = ()
    """Each operation that these values leave idle, as in a branch that is not taken, by itself."""
    faults: tuple[StepFault, ...] = ()
    """The first of each kind of operation."""
    further_faults: tuple[StepFault, ...] = ()
    """Of those kinds, the first on each other line."""
    place: str = ""
    """Of what is wrong or unstable in the results, where no operation is at fault."""
    neighbourhoods: tuple[Case, ...] = ()
    """Where a fault needs a fusion: ever more of the operations around that place."""
    doubt: str = ""
    """Why the results could not be judged."""
    deviation: float | None = None
    """The largest distance of a result from the reference, as a share of that result's largest element."""
    step_sensitivity: float = 0.0
    """The relative error that would have shown in nine of ten operations that round."""
    result_sensitivity: float | None = None
    """The same in any result. None where some result has no bound."""
    notes: tuple[str, ...] = ()
    steps: tuple[StepError, ...] = ()
    is_small: bool = False
    """Whether it is worth running on opsuite's own data too."""

    @property
    def first_place(self) -> str:
        return self.faults[0].place if self.faults else self.place
