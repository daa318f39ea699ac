"""What every operator supplies."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar, Self

from opsuite.program import edits
from opsuite.program.dtypes import higher
from opsuite.program.features import Feature, Features, evaluated
from opsuite.program.graph import Node, Program
from opsuite.program.promises import Liberties
from opsuite.program.types import Input, Shape, Spec

CONTEXTS = ("constants", "transforms", "neighbours", "precision", "layout", "sharding", "doors", "invalid")


@dataclasses.dataclass(frozen=True)
class Options:
    """What a case asks of its operator, beyond the geometry."""

    dtype: str = "float32"
    rhs_dtype: str | None = None
    result_dtype: str | None = None
    precision: str | None = None
    out_sharding: Spec | None = None

    @property
    def operand_dtypes(self) -> tuple[str, str]:
        return self.dtype, self.rhs_dtype or self.dtype

    @property
    def product_dtype(self) -> str:
        """Of the result of a dot or a convolution."""
        return self.result_dtype or higher(*self.operand_dtypes)


class Geometry(abc.ABC):
    """The sizes and parameters of one operator, as a frozen dataclass that validates itself.

    Every field defaults to its plainest value. Fields that hold array sizes carry `edits.SIZE`.
    """

    op: ClassVar[str]
    operator: ClassVar["Operator"]
    dtype: ClassVar[str | None] = None
    """Where the geometry has dtypes of its own: the one that stands for them."""
    mesh: ClassVar[Shape] = ()
    module: ClassVar[str] = ""
    is_private: ClassVar[bool] = False
    """Whether it holds values or text from a user's program."""
    kinds: ClassVar[tuple[str, ...]] = ()
    """Which of its operator's `inner_contexts` it uses."""

    @abc.abstractmethod
    def operands(self, options: Options) -> tuple[Input, ...]:
        """The operator's inputs. Raises `CaseError` for dtypes that it does not take."""

    @abc.abstractmethod
    def lower(self, program: Program, operands: Sequence[Node], options: Options) -> Node | Sequence[Node]:
        """Appends the operator's steps and returns its results. A kernel has none until its reference is read."""

    @abc.abstractmethod
    def describe(self) -> str:
        """One short line, without the operator's name or the dtypes."""

    def features(self) -> Features:
        return evaluated(self.operator.features, self)

    def typed_features(self, dtype: str) -> Features:
        """Those that also depend on the operands' dtype."""
        return {}

    @property
    def since(self) -> tuple[int, ...]:
        """The first release of JAX that can spell it, where that is later than its operator's."""
        return ()

    def corners(self) -> list[str]:
        """In words, those that it reaches and that its operator cannot name."""
        return []

    def traits(self) -> list[str]:
        """What a search should vary, besides corners."""
        return []

    def patterns(self) -> list[tuple[str, ...]]:
        """What a compiler's rewrites may match in it. A search prefers those that it has seldom run."""
        return []

    def says_little(self, reference: Program) -> bool:
        """Whether most of the result is zero or open on any data, though no step shows that by itself."""
        return False

    def liberties(self, reference: Program) -> Liberties | None:
        """What the code under test may do, beyond what a compiler may."""
        return None

    def without_private(self) -> Self:
        """With generated values in place of the user's."""
        return self

    def sizes(self) -> list[int]:
        return edits.sizes(self)

    def resized(self, resize: Callable[[int], int]) -> Self:
        """May raise `CaseError`."""
        return edits.resized(self, resize)

    def roles(self) -> tuple[tuple[str, ...], ...] | None:
        """A name such as `spatial0` for each axis of each operand, and last of the result."""
        return None

    def simpler(self, unit: int = 1) -> Iterator[Self]:
        """Geometries one step plainer, boldest first. No chain of them comes back to its start."""
        return edits.simpler(self, unit)

    def further(self) -> Iterator[Self]:
        """Geometries that differ in one parameter and are not plainer."""
        return edits.further(self)

    def mirrored(self) -> Self | None:
        """A similar geometry whose first two operands have one shape."""
        return None

    def doors(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        """Other JAX functions that say this very geometry: the source of each call, by name."""
        return {}

    def mistakes(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        """Calls that each break one rule and so must raise: the source of each, by name."""
        return {}

    def has_rule(self, transform: str, axes: Mapping[int, int], options: Options) -> bool:
        """Whether JAX has the transform over these operands, each with its mapped axis. If not, it is seldom drawn."""
        return True

    def takes_after(self, neighbour: str) -> bool:
        """Whether its result can still be judged after a neighbour of this kind."""
        return True

    def for_target(self, operands: Sequence[str], options: Options) -> str | None:
        """The source of the call, where a target is to be given another than the steps spell."""
        return None

    def whole(self, operands: Sequence[str], options: Options) -> str:
        """The source of a call to `ops.<op>`, for a target that defines the whole operator."""
        raise NotImplementedError


Example = Geometry | tuple[Geometry, str] | tuple[Geometry, str, str]
"""A geometry, perhaps with the dtypes of its operands and of its result."""
LONG = 32769
"""The least size that counts as a long axis."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Operator:
    """A named family of programs. `strategies/<name>.py` draws them."""

    geometry: type[Geometry]
    share: int
    """Its weight in a default session, roughly by the size of its space."""
    features: Sequence[Feature]
    examples: Callable[[], Mapping[str, Example]]
    """One small case for each corner: each feature that a thorough run must reach."""
    functions: tuple[str, ...]
    """The functions of a target that it goes through."""
    calls: tuple[str, ...] = ()
    """Functions, by their path under `jax`, that older releases lack. Its cases are skipped there."""
    contexts: tuple[str, ...] = CONTEXTS
    inner_contexts: tuple[str, ...] = ()
    """Those of them that its geometry says, and not a `Context`."""
    result_dtypes: tuple[str, ...] = ()
    """Where its result has one of a few dtypes, whatever its operands are. A domain that names none allows all."""
    chooses_result_dtype: bool = True
    """False where that follows from the operand's dtype, so that a domain need not name it."""
    context_percent: int = 100
    """How many of its drawn cases are given a chance of any context."""
    takes_out_sharding: bool = False
    takes_algorithm: bool = False
    takes_whole_target: bool = False
    """Whether a target may define the whole operator, under its name; see `Geometry.whole`."""
    built_in: bool = True
    """False if a target defines it, so that it has no case without one."""
    special_fills: bool = True
    """Whether it runs on ties, extreme values and the like, as a graph does."""
    nonfinite_since: int | None = None
    """The data version from which it also runs on a few NaN and infinities. Its cases are drawn in that version."""

    def __post_init__(self) -> None:
        self.geometry.operator = self

    @property
    def name(self) -> str:
        return self.geometry.op

    @functools.cached_property
    def corners(self) -> Mapping[str, Example]:
        return self.examples()
