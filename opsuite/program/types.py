"""The types of values, and the inputs of a program."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Literal

from opsuite.program.dtypes import DTYPES

Shape = tuple[int, ...]
Axes = tuple[int, ...]
Baked = Literal["data", "splat", "zero", "identity"]
Purpose = Literal["query", "key", "value", "bias", "quantised", "ranked", "cotangent", "signal"]
Order = Literal["sorted", "distinct", "increasing"]
"""Of indices. Those that are `increasing` are both sorted and distinct."""
Form = Literal[
    "general",
    "hermitian",
    "definite",
    "triangular",
    "factor",
    "reflectors",
    "taus",
    "subdiagonal",
    "diagonal",
    "superdiagonal",
]
"""Of a matrix. A `factor` is upper triangular with a positive diagonal, and `taus` are the factors of reflectors."""
Read = Literal["all", "lower", "upper", "strictly lower", "strictly upper", "hermitian part"]
Spec = tuple[str, ...]
"""A sharding: for each axis of an array, the letters of the mesh axes that split it."""
MESH_AXES = "ij"


@dataclasses.dataclass(frozen=True)
class Type:
    shape: Shape
    dtype: str

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def kind(self) -> str:
        return DTYPES[self.dtype].kind

    @property
    def inexact(self) -> bool:
        return DTYPES[self.dtype].inexact

    def with_shape(self, shape: Iterable[int]) -> "Type":
        return Type(tuple(shape), self.dtype)

    def with_dtype(self, dtype: str) -> "Type":
        return Type(self.shape, dtype)

    def with_axis(self, axis: int, size: int) -> "Type":
        return self.with_shape((*self.shape[:axis], size, *self.shape[axis + 1 :]))

    def with_new_axis(self, axis: int, size: int) -> "Type":
        return self.with_shape((*self.shape[:axis], size, *self.shape[axis:]))

    def without(self, *axes: int) -> "Type":
        return self.with_shape(size for axis, size in enumerate(self.shape) if axis not in axes)

    def __str__(self) -> str:
        return f"{DTYPES[self.dtype].short}[{','.join(map(str, self.shape))}]"


@dataclasses.dataclass(frozen=True)
class Role:
    """What an input means, where that limits its values. Fills follow it."""

    kind: Literal["index", "partition", "length", "scale", "mask", "matrix", "spectrum"]
    extent: int = 0
    """An index lies from 0 to just below this. A length is at most this, and so is the sum of a partition."""
    strict: bool = False
    """Whether nothing is promised of an index out of range."""
    order: Order | None = None
    axis: int = 0
    """The axis along which the parts of a partition lie."""
    axes: Axes = ()
    """Those of one matrix, whose rows are `extent`, or of the spectrum of real data whose last axis is so long."""
    form: Form = "general"
    read: Read = "all"
    least: int = 0
    """Of a length."""

    def with_new_axis(self, axis: int) -> "Role":
        axes = tuple(own + (axis <= own) for own in self.axes)
        return dataclasses.replace(self, axis=self.axis + (axis <= self.axis), axes=axes)


@dataclasses.dataclass(frozen=True)
class Input:
    """An array that the oracle fills."""

    name: str
    type: Type
    live: tuple[tuple[int, int], ...] | None = None
    """The elements that may be read, as (count, stride) pairs over the flat array. None is all of them."""
    offset: int = 0
    """The flat index of the first live element."""
    constant: Baked | None = None
    """What it holds, if it is baked into the program."""
    role: Role | None = None
    """None is plain data."""
    values: str | None = None
    """Those of the first fill, where they are given. They are written as a `Constant`'s are."""
    serves: Purpose | None = None
    """What its data is for, where that calls for fills of its own. Any values are still valid."""
    sign: int = 0
    """1 or -1 where all of its data has that sign."""

    def __post_init__(self) -> None:
        if DTYPES[self.type.dtype].is_exponent and not self.role:
            object.__setattr__(self, "role", Role("scale"))
