"""Everything that can be asked of a worker, each with the type of its answer."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, Literal, TypeVar

from opsuite.cases.case import Case
from opsuite.errors import CannotRun, InputError
from opsuite.oracle.stored import StoredFill
from opsuite.protocol.target import Target
from opsuite.results.environment import Info
from opsuite.results.outcome import Outcome

A = TypeVar("A")
CompilerOptions = Mapping[str, str | int | bool]
KINDS: dict[str, type["Request[Any]"]] = {}


@dataclasses.dataclass(frozen=True)
class Request(Generic[A]):
    answer: ClassVar[Any]
    """The type `A`."""
    target: Target | None = dataclasses.field(default=None, kw_only=True)
    """None is JAX itself."""

    def __init_subclass__(cls) -> None:
        KINDS[cls.__name__] = cls

    def unanswered(self, end: Outcome) -> A:
        """What stands for the answer where the process came to this `end` first."""
        raise CannotRun(f"the worker gave no answer: {end.summary}")


@dataclasses.dataclass(frozen=True)
class OfCase(Request[A]):
    case: Case
    options: CompilerOptions = dataclasses.field(default_factory=dict, kw_only=True)
    limit: float | None = dataclasses.field(default=None, kw_only=True)
    """The seconds after which it is given up."""


@dataclasses.dataclass(frozen=True)
class Describe(Request[Info]):
    answer = Info


@dataclasses.dataclass(frozen=True)
class RoundTrip(Request[bool | None]):
    """Whether an array of this dtype can be sent to the device and back."""

    dtype: str
    answer = bool

    def unanswered(self, end: Outcome) -> None:
        return None


@dataclasses.dataclass(frozen=True)
class Saving:
    """Where a program's run is kept, to be compared with another."""

    path: str
    other: str = ""
    """The file of the other run, if that came first. Its values stand for the arguments that have none."""
    is_same_program: bool = False
    """Whether they stand for all. A file may make other values on another backend or release."""
    moves_constants: bool = True
    """Whether it learns what rounding its constants otherwise would do. One side of one program suffices."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Check(OfCase[Outcome]):
    measure: bool = False
    """Whether a pass says how much of its bounds it used, and a sweep what it measured."""
    seeds: int = 0
    """How many further seeds the compiled program runs on, where a fault needs particular values."""
    data: StoredFill | None = None
    """It runs on this before the case's own fills."""
    fresh: bool = False
    """Whether it must be the first case that its process runs."""
    patience: float = 1
    """Multiplies the default timeout."""
    memory: float = 0
    """Unless it is 0, the case is skipped once its process holds more bytes than this."""
    devices: int = 0
    """How many it needs, where that is more than its mesh says."""
    values: Literal["exposed", "results"] | None = None
    """Of a whole program: it is judged on its own values and on no fill, with or without those in between."""
    saving: Saving | None = None
    answer = Outcome

    def unanswered(self, end: Outcome) -> Outcome:
        return end


@dataclasses.dataclass(frozen=True)
class Outline:
    """A user's program as steps."""

    steps: Case
    kept: Case | None = None
    """With its given values and its module, where those are small enough to be stored."""
    disagreement: str = ""
    """Between the reference and the values that the file itself expects."""
    has_values: bool = False
    """Whether it came with values for any argument."""
    devices: int = 1


@dataclasses.dataclass(frozen=True)
class ReadProgram(Request[Outline]):
    answer = Outline

    def unanswered(self, end: Outcome) -> Outline:
        assert self.target
        raise InputError(f"{self.target.shown}: reading it ended the process: {end.summary}")


@dataclasses.dataclass(frozen=True)
class ReadModule(Request[Case | None]):
    """A user's program as its module and without its values, if a case can hold that."""

    answer = Case | None

    def unanswered(self, end: Outcome) -> None:
        return None


@dataclasses.dataclass(frozen=True)
class Edited:
    """A case whose module is smaller by one edit."""

    number: int
    case: Case | None
    """None where the edit ended the process."""


@dataclasses.dataclass(frozen=True)
class EditModule(OfCase[tuple[Edited, ...]]):
    """The first `count` edits of the case's module that make it smaller, from the one with the number `start` on."""

    start: int
    count: int
    answer = tuple[Edited, ...]

    def unanswered(self, end: Outcome) -> tuple[Edited, ...]:
        return (Edited(self.start, None),)


@dataclasses.dataclass(frozen=True)
class Modules:
    """The text of what JAX hands to the compiler. It is empty where the case cannot be lowered."""

    stablehlo: str = ""
    hlo: str = ""
    commands: str = ""
    """Those of a compiler's own that compile it, and run it on the data on which it fails."""


@dataclasses.dataclass(frozen=True)
class Lower(OfCase[Modules]):
    data: StoredFill | None = None
    """What the case fails on, if it gets as far as running."""
    answer = Modules

    def unanswered(self, end: Outcome) -> Modules:
        return Modules()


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
    names_a_pass: bool = True
    """False where the `name` at fault describes a part of the compile, such as the conversion to HLO."""


@dataclasses.dataclass(frozen=True)
class Locate(OfCase[Pinpoint]):
    answer = Pinpoint

    def unanswered(self, end: Outcome) -> Pinpoint:
        return Pinpoint()


@dataclasses.dataclass(frozen=True)
class Pass:
    name: str
    following: str


@dataclasses.dataclass(frozen=True)
class ListPasses(OfCase[tuple[Pass, ...]]):
    """In order, the compiler's passes that changed the module. A compile that ends its process lists some too."""

    every: bool = False
    """Whether those that changed nothing are wanted as well."""


@dataclasses.dataclass(frozen=True)
class WriteScript(OfCase[str]):
    """A reproducer of this outcome."""

    outcome: Outcome
    imports: tuple[str, ...] = ()
    """The lines that define `target`."""
    module: str = ""
    """The case's StableHLO."""
    answer = str

    def unanswered(self, end: Outcome) -> str:
        return ""


@dataclasses.dataclass(frozen=True)
class ScriptRun:
    status: int | None
    """None where it did not end."""
    output: str


@dataclasses.dataclass(frozen=True)
class RunScript(Request[ScriptRun]):
    """Runs Python source in a fresh interpreter."""

    source: str
    timeout: float
    beside: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The files that are stored with it, by name."""


@dataclasses.dataclass(frozen=True)
class Rest(Request[None]):
    """Frees the memory and the device until the next request."""
