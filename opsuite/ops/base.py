"""What every operator supplies."""

import abc
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, Self

from opsuite.program import edits
from opsuite.program.graph import Input, Node, Program

Features = dict[str, bool | int | str]
"""Named facts. One that is absent is false."""

CONTEXTS = ("constants", "transforms", "neighbours", "precision", "layout", "sharding", "doors", "invalid")


@dataclasses.dataclass(frozen=True)
class Options:
    """What a case asks of its operator, beyond the geometry."""

    dtype: str = "float32"
    rhs_dtype: str | None = None
    result_dtype: str | None = None
    precision: str | None = None
    out_sharding: str | None = None


class Geometry(abc.ABC):
    """The sizes and parameters of one operator, as a frozen dataclass that validates itself.

    Every field defaults to its plainest value. Fields that hold array sizes carry `edits.SIZE`.
    """

    op: ClassVar[str]
    functions: ClassVar[tuple[str, ...]]
    """The functions of a target that the operator goes through."""
    corners: ClassVar[tuple[str, ...]]
    """The boolean features that a thorough run must reach."""
    contexts: ClassVar[tuple[str, ...]] = CONTEXTS
    takes_out_sharding: ClassVar[bool] = False
    takes_algorithm: ClassVar[bool] = False
    takes_whole_target: ClassVar[bool] = False
    """Whether a target may define the whole operator, under the name `op`; see `whole`."""

    @abc.abstractmethod
    def operands(self, options: Options) -> tuple[Input, ...]:
        """The operator's inputs. Raises `CaseError` for dtypes that it does not take."""

    @abc.abstractmethod
    def lower(self, program: Program, operands: Sequence[Node], options: Options) -> Node:
        """Appends the operator's steps and returns its result."""

    @abc.abstractmethod
    def features(self) -> Features: ...

    @abc.abstractmethod
    def describe(self) -> str:
        """One short line, without the operator's name or the dtypes."""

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

    def whole(self, operands: Sequence[str], options: Options) -> str:
        """The source of a call to `ops.<op>`, for a target that defines the whole operator."""
        raise NotImplementedError


def size_features(sizes: Iterable[int]) -> Features:
    """What any operator can say of the sizes of its axes."""
    sizes = list(sizes)
    return {
        "empty": 0 in sizes,
        "ragged_tile": any(size > 8 and size % 8 for size in sizes),
        "long_axis": any(size > 32768 for size in sizes),
    }


def extent_features(**extents: int) -> Features:
    """Each named extent, and the tile widths that do not divide it."""
    features: Features = {}
    for name, extent in extents.items():
        features[name] = extent
        for width in (2, 4, 8, 16, 32, 64, 128):
            features[f"{name}_not_multiple_of_{width}"] = extent % width != 0
    return features
