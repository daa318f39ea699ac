"""What every kind of step supplies."""

import abc
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from opsuite.errors import CaseError
from opsuite.program import edits
from opsuite.program.enclosure import Enclosure
from opsuite.program.types import Role, Type

if TYPE_CHECKING:
    from opsuite.program.block import Block
    from opsuite.program.evaluation import Site
    from opsuite.program.graph import Node, Program
    from opsuite.program.outside import Draft, Operation
    from opsuite.program.sampling import Sampler
    from opsuite.program.streams import Box, Factor, Stream

KINDS: dict[str, type["Step"]] = {}
"""Every kind that a graph can hold, by name. Importing `opsuite.steps` fills it."""


class Unsampled(Exception):
    """Some elements of a result cannot be worked out without the rest. The message says why."""


class Step(abc.ABC):
    """One kind of operation, as a frozen dataclass of its attributes.

    A subclass that sets `kind` can be stored in a graph, read from StableHLO and drawn.
    """

    kind: ClassVar[str] = ""
    """StableHLO's name for it, where it has one."""
    reads: ClassVar[tuple[str, ...]] = ()
    """The operations that `read` takes. By default `stablehlo.<kind>`."""
    weight: ClassVar[int] = 0
    """How often it is drawn."""
    why_undrawn: ClassVar[str] = ""
    """Of a kind without a weight, in one sentence for the manual."""
    has_rules: ClassVar[bool] = True
    """False where JAX can neither differentiate nor map what `call` spells."""
    inverses: ClassVar[tuple[str, ...]] = ()
    """Kinds that undo it or that compilers fuse with it, and that are therefore drawn after it more often."""
    traits: ClassVar[Mapping[str, str]] = {}
    """The features that `traits_of` may give, each with one sentence."""
    traits_for_outsiders: ClassVar[Mapping[str, str]] = {}
    """See `Feature.for_outsiders`."""
    needs_mesh: ClassVar[bool] = False
    variadic: ClassVar[bool] = False
    """Whether it still makes sense with one operand fewer."""
    between_shards: ClassVar[bool] = False
    """Whether it may stand only in a body that runs on each shard."""
    pointwise: ClassVar[bool] = False
    """Whether each element of its result depends only on the same element of each operand, or on a scalar."""
    is_one_operation: ClassVar[bool] = True
    """False for a step that stands for a user's whole function."""

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls
            cls.reads = vars(cls).get("reads", (f"stablehlo.{cls.kind}",))

    @abc.abstractmethod
    def infer(self, *operands: Type) -> Type | tuple[Type, ...]:
        """The result's type, or several. Raises `CaseError` for operands that do not fit."""

    @abc.abstractmethod
    def enclose(self, at: "Site", *operands: Enclosure) -> Enclosure | Sequence[Enclosure]:
        """What a conforming backend may give, for any operands within these enclosures."""

    def on_points(self, result: Type, *operands: np.ndarray) -> np.ndarray | None:
        """The value that `enclose` gives for points, far more quickly. None where it has no quicker way."""
        return None

    @abc.abstractmethod
    def call(self, *operands: str) -> str:
        """A Python expression over `jax`, `jnp`, `lax` and `np`. `ops.f` is the target's `f`.

        The names of functions that run its `bodies` come before the operands.
        """

    @property
    def computes(self) -> bool:
        """False for a step that only moves or converts values."""
        return True

    def is_data(self, slot: int) -> bool:
        """False for an operand that only steers, such as an index. No derivative flows through it."""
        return True

    def role(self, slot: int, *operands: Type) -> Role | None:
        return None

    def tangent(self, program: "Program", node: "Node", slot: int, tangent: "Node") -> "Node | None":
        """Appends the part of the node's tangent that comes from operand `slot`. None is zero."""
        raise CaseError(f"{self.kind or type(self).__name__} has no derivative here")

    def cotangent(self, program: "Program", node: "Node", slot: int, cotangent: "Node") -> "Node | None":
        """Appends the cotangent of operand `slot`. With `NotImplemented`, the steps of `tangent` are transposed."""
        return NotImplemented

    @property
    def keeps_places(self) -> bool:
        """Whether it is pointwise once its arrays are flattened."""
        return self.pointwise

    @property
    def is_uniform(self) -> bool:
        """Whether all elements of its result are the same on any data."""
        return False

    def sampled(self, sampler: "Sampler", node: "Node", places: np.ndarray) -> "Node":
        """Appends to the sampler's program what computes these elements of the node, in the shape of `places`."""
        if not self.pointwise:
            raise Unsampled(f"{self.kind or type(self).__name__} is not judged by samples")
        operands = [sampler.at(x, places if x.type.rank else np.zeros_like(places)) for x in node.operands]
        return sampler.apply(self, *operands)

    def checksum(self, box: "Box", weights: Sequence["Factor"], *operands: "Stream") -> int | None:
        """The sum of a box of its result, with weights along each axis, on operands that are integers.

        None unless that takes far less work than the result does.
        """
        return None

    def bodies(self) -> tuple["Block", ...]:
        return ()

    @classmethod
    def has_bodies(cls) -> bool:
        return cls.bodies is not Step.bodies

    def is_trivially_zero(self, *zeros: bool) -> bool:
        """Whether the result is all zeros, given which operands are."""
        return False

    def work(self, result: Type, *operands: Type) -> int:
        """Roughly how many multiplications or copies an evaluation takes."""
        return result.size

    def traits_of(self, *operands: Type) -> Iterable[str]:
        return ()

    def unusual(self, node: "Node", operands: Sequence[Enclosure]) -> list[str]:
        """In words, what these operands have that most do not. A fault that needs it hides none that does not."""
        return []

    def simpler(self) -> Iterator[Self]:
        return edits.simpler(self)

    def fitted(self, old: Sequence[Type], new: Sequence[Type]) -> "Step":
        """The nearest step that takes operands of the `new` types. Its `SIZE` fields have followed them already."""
        return self

    @classmethod
    def read(cls, op: "Operation", program: "Program") -> "Node | Sequence[Node]":
        """Appends what `op` means. Raises `CaseError` for a form of it that cannot be judged."""
        return program.apply(cls(), *op.operands)

    @classmethod
    def draw(cls, g: "Draft") -> "Node | Sequence[Node]":
        """Appends a step of this kind to a graph that is being drawn. May raise `CaseError`."""
        raise NotImplementedError

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]


class Composite(Step):
    """A step that JAX spells as one call, and that is defined by other steps. They give its errors and derivative."""

    encloses_itself: ClassVar[bool] = False
    """Whether it has an `enclose` of its own, so that the other steps serve only its derivative."""

    @abc.abstractmethod
    def expand(self, program: "Program", *operands: "Node") -> "Node | Sequence[Node]": ...

    def enclose(self, at: "Site", *operands: Enclosure) -> Sequence[Enclosure]:
        return at.run(at.node.expansion, *operands)


def about(kind: type[Step]) -> str:
    """The first paragraph of its description, on one line."""
    return " ".join((kind.__doc__ or "").partition("\n\n")[0].split())


class Operand(str):
    """The source of an operand, for the calls that must spell out a shape."""

    type: Type


def type_of(operand: str) -> Type:
    assert isinstance(operand, Operand)
    return operand.type


def call(function: str, *arguments: object, **keywords: object) -> str:
    """Python source for a call. Strings are source already; keywords that are None are left out."""
    named = (f"{name}={value}" for name, value in keywords.items() if value is not None)
    return f"{function}({', '.join([*map(str, arguments), *named])})"


def listed(names: Iterable[str]) -> str:
    return f"[{', '.join(names)}]"


def dtype_source(dtype: str) -> str:
    return "jnp.bool_" if dtype == "bool" else f"jnp.{dtype}"
