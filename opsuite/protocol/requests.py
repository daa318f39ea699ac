"""What the parent asks of a worker's process, and what comes back besides an `Outcome`."""

import dataclasses
from collections.abc import Mapping
from typing import Literal

from opsuite.cases.case import Case

CompilerOptions = Mapping[str, str | int | bool]


@dataclasses.dataclass(frozen=True)
class Request:
    case: Case
    job: Literal["judge", "modules", "pinpoint", "bind"] = "judge"
    program: str | None = None
    """A user's program that runs in place of the case, which is its outline."""
    without_target: bool = False
    """Whether `jax.lax` stands in for the target."""
    measure: bool = False
    """Whether a pass comes with its `Tightness`."""
    seeds: int = 0
    """How many further seeds the compiled program runs on, where a fault needs particular values."""
    fill: int | None = None
    """For `modules`: the one on which the case fails, if it gets as far as running."""
    options: CompilerOptions = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Modules:
    """The text of what JAX hands to the compiler. It is empty where the case cannot be lowered."""

    stablehlo: str = ""
    hlo: str = ""
    commands: str = ""
    """Those of a compiler's own that compile it, and run it on the data on which it fails."""


@dataclasses.dataclass(frozen=True)
class Outline:
    """A user's program as steps."""

    steps: Case
    kept: Case | None = None
    """With its given values and its module, where those are small enough to be stored."""
    disagreement: str = ""
    """Between the reference and the values that the file itself expects."""
    devices: int = 1
    """How many it runs on, which may be more than the mesh of its steps has."""


@dataclasses.dataclass(frozen=True)
class Pinpoint:
    """Where evaluating each stage of a compile puts a wrong result."""

    stage: Literal["tracing", "pass", "code generation", "unknown"] = "unknown"
    name: str = ""
    """Of the first pass whose output is wrong; else of the last whose output is right."""
    unread: tuple[str, ...] = ()
    """The passes since the last right one whose output could not be evaluated."""
    before: str = ""
    after: str = ""
    kernels: tuple[str, ...] = ()
    """The fusions and library calls of the last module."""
    certain: bool = True
    """False where the pass's output merely allows the wrong result, which a later pass may be the one to cause."""
