"""What a kernel takes: its arguments, its options and the limits of its sizes."""

import bisect
import contextlib
import dataclasses
import functools
import keyword
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, Self

from opsuite.errors import CaseError, require
from opsuite.ops.kernel.expressions import axes_of, divisors_of, names_in, value_of
from opsuite.program.dtypes import DTYPES, canonical
from opsuite.program.types import Input, Role, Type

MAX_SIZE = 2**31 - 1
Unused = Literal["nan", "finite", "kept", "wild"]
Form = Literal["mask", "positive", "negative", "symmetric", "definite", "lower", "upper"]
FORMS = {
    "positive": "positive",
    "negative": "negative",
    "symmetric": "symmetric",
    "definite": "positive definite",
    "lower": "lower triangular",
    "upper": "upper triangular",
}
_SIGNS: dict[str | None, int] = {"positive": 1, "negative": -1}
_MATRICES: dict[str | None, Any] = {
    "symmetric": "hermitian",
    "definite": "definite",
    "lower": "factor",
    "upper": "factor",
}


def require_name(name: object) -> None:
    """Names end up in generated code."""
    plain = isinstance(name, str) and re.fullmatch(r"[A-Za-z_]\w{0,59}", name, re.ASCII)
    require(plain, f"{name!r:.60} must be a name of letters, digits and underscores")


def is_literal(value: object) -> bool:
    """Whether JSON and generated code can both hold it as it is."""
    if type(value) is tuple:
        return all(map(is_literal, value))
    plain = type(value) is str and re.fullmatch(r"[\w -]*", value) or type(value) is float and math.isfinite(value)
    return bool(plain) or value is None or type(value) in (bool, int)


class Named(Mapping[str, Any]):
    """Values by name, frozen."""

    def __init__(self, items: Mapping[str, Any] | None = None):
        self._items = {name: _frozen(value) for name, value in (items or {}).items()}
        for name, value in self._items.items():
            require_name(name)
            require(is_literal(value), f"{name}={value!r:.60} must be a number, a plain word, or a list of those")

    def __getitem__(self, name: str) -> Any:
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __hash__(self) -> int:
        return hash(frozenset(self._items.items()))

    def __or__(self, changes: Mapping[str, Any]) -> "Named":
        return Named({**self._items, **changes})

    def __repr__(self) -> str:
        return repr(self._items)

    def to_json(self) -> dict[str, Any]:
        return {name: _thawed(value) for name, value in self._items.items()}

    @classmethod
    def from_json(cls, data: Any) -> Self:
        require(isinstance(data, dict), f"it must be an object, not {data!r:.60}")
        return cls(data)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def _thawed(value: Any) -> Any:
    return list(map(_thawed, value)) if isinstance(value, tuple) else value


def numbers_in(options: Mapping[str, Any]) -> dict[str, int]:
    """The options that are whole numbers. Those in a tuple are named like `tiling[0]`."""
    items = {f"{name}[{i}]": x for name, value in options.items() if type(value) is tuple for i, x in enumerate(value)}
    return {name: value for name, value in {**options, **items}.items() if type(value) is int}


def choices_in(values: Iterable[tuple[str, Any]], gradients: Iterable[str | None]) -> list[str]:
    """One word for each."""
    return [
        *(f"{name}={value}".replace(" ", "") for name, value in values),
        *(f"gradient({x})" for x in gradients if x),
    ]


@dataclasses.dataclass(frozen=True)
class Argument:
    name: str
    shape: str
    dtype: str | None = None
    """None is the case's own, or int32 for the three kinds of integer below."""
    partitions: str | None = None
    """The length that its last axis cuts into groups."""
    indexes: str | None = None
    """The length that its elements lie below."""
    lengths: str | None = None
    """Its elements lie from `min` to this."""
    order: Literal["sorted", "distinct"] | None = None
    scale: bool = False
    """Whether it holds positive factors."""
    min: str | None = None
    """Of lengths. None is 1."""
    unused: Unused | None = None
    """What the elements that the reference ignores may hold."""
    form: Form | None = None
    """What all of its data keeps to. A mask holds only 0 and 1."""

    def __post_init__(self) -> None:
        require_name(self.name)
        require(not keyword.iskeyword(self.name), f"{self.name!r} is a keyword of Python")
        object.__setattr__(self, "dtype", self.dtype and canonical(self.dtype))
        roles = [role for role in (self.partitions, self.indexes, self.lengths, self.scale, self.form) if role]
        require(len(roles) < 2, "it takes only one of partitions, indexes, lengths, scale and form")
        is_float = not self.dtype or DTYPES[self.dtype].inexact
        require(self.form in (None, "mask") or is_float, f"only floats can be {self.form}")
        is_square = len(self.axes) >= 2 and self.axes[-1] == self.axes[-2]
        require(self.form not in _MATRICES or is_square, f"only square matrices can be {self.form}")
        require(not self.order or self.indexes, "only indexes have an order")
        require(self.min is None or self.lengths, "only lengths have a min")
        is_index = self.extent or (self.dtype and DTYPES[self.dtype].integer)
        require(self.unused != "wild" or is_index, "only integers can be wild")
        require(not self.partitions or self.axes, "a partition needs an axis for its groups")
        require(not (self.extent and self.dtype) or DTYPES[str(self.dtype)].integer, "its dtype must be an integer")

    @functools.cached_property
    def axes(self) -> list[str]:
        return axes_of(self.shape)

    @property
    def extent(self) -> str | None:
        return self.partitions or self.indexes or self.lengths

    @property
    def expressions(self) -> list[str]:
        return [*self.axes, *filter(None, [self.extent, self.min])]

    def input(self, name: str, dtype: str, values: Mapping[str, int]) -> Input:
        """`values` are the sizes and the options."""
        type = Type(tuple(value_of(x, values) for x in self.axes), self.dtype or ("int32" if self.extent else dtype))
        require(min(type.shape, default=1) > 0, f"{self.name} would have the shape {type.shape}")
        extent = value_of(self.extent or "0", values)
        role = None
        if self.extent:
            require(0 < extent <= DTYPES[type.dtype].greatest, f"{self.name} cannot count to {extent}")
            require(self.order != "distinct" or type.size <= extent, f"{self.name} cannot be distinct below {extent}")
            kind: Any = "length"
            if self.partitions:
                kind = "partition"
            elif self.indexes:
                kind = "index"
            least = value_of(self.min or "1", values) if self.lengths else 0
            require(0 <= least <= extent, f"{self.name} cannot lie from {least} to {extent}")
            role = Role(kind, extent, True, self.order, type.rank - 1 if self.partitions else 0, least=least)
        elif self.scale or type.dtype == "bool" or self.form == "mask":
            role = Role("scale" if self.scale else "mask")
        elif self.form in _MATRICES:
            rows = type.rank - 2
            columns = type.rank - 1
            axes = (columns, rows) if self.form == "lower" else (rows, columns)
            role = Role("matrix", type.shape[-1], axes=axes, form=_MATRICES[self.form])
        serves: Any = "quantised" if DTYPES[type.dtype].bits <= 8 and not role else None
        return Input(name, type, role=role, serves=serves, sign=_SIGNS.get(self.form, 0))


@dataclasses.dataclass(frozen=True)
class Limits:
    """Of one size. The expressions may name options and other sizes."""

    name: str
    multiple: str = "1"
    min: str = "1"
    max: str = str(MAX_SIZE)
    values: tuple[int, ...] = ()
    """Where it is one of a few."""


@dataclasses.dataclass(frozen=True)
class Example:
    """Example arguments that a case may scale down, though the kernel promises nothing of other sizes."""

    sizes: Named
    may_fix_sizes: bool
    """Whether the kernel or the reference holds a number that may stand for one of them."""


@dataclasses.dataclass(frozen=True)
class Signature:
    arguments: tuple[Argument, ...] = ()
    options: Named = dataclasses.field(default_factory=Named)
    """The values of each, simplest first."""
    objects: tuple[str, ...] = ()
    """The options whose values are Python objects, for which words stand here."""
    limits: tuple[Limits, ...] = ()
    gradients: tuple[str, ...] = ()
    operand_bits: int | None = None
    example: Example | None = None

    def __post_init__(self) -> None:
        for name, values in self.options.items():
            require(type(values) is tuple and values, f"the option {name} must have a list of values")
            require(not keyword.iskeyword(name), f"{name!r} is a keyword of Python")
        require(set(self.objects) <= self.options.keys(), "an object is no option")

    @functools.cached_property
    def sizes(self) -> list[str]:
        """Their names, in the order in which the arguments have them."""
        named = (name for argument in self.arguments for x in argument.expressions for name in names_in(x))
        return [name for name in dict.fromkeys(named) if name.partition("[")[0] not in self.options]

    @functools.cached_property
    def _limits(self) -> dict[str, tuple[Limits, list[str]]]:
        """With all that must divide the size."""
        given = {x.name: x for x in self.limits}
        expressions = [x for a in self.arguments for x in a.expressions]
        return {
            name: (limits, [limits.multiple, *(divisor for x in expressions for divisor in divisors_of(name, x))])
            for name in self.sizes
            for limits in [given.get(name, Limits(name))]
        }

    def unit(self, name: str, values: Mapping[str, int]) -> int:
        """What the size must be a multiple of."""
        return max(1, math.lcm(*(value_of(divisor, values) for divisor in self._limits[name][1])))

    def allowed(self, name: str, values: Mapping[str, int]) -> range | list[int]:
        """The values of one size, in rising order, given the options and the other sizes."""
        limits = self._limits[name][0]
        unit = self.unit(name, values)
        low = max(1, value_of(limits.min, values))
        high = min(value_of(limits.max, values), MAX_SIZE)
        every = range(-(-low // unit) * unit, high + 1, unit)
        if not (allowed := sorted(size for size in limits.values if size in every) if limits.values else every):
            raise CaseError(f"the limits of {name} leave no size")
        return allowed

    def nearest(self, sizes: Mapping[str, int], options: Mapping[str, Any]) -> Named:
        """Each size lowered to one that its limits allow, or else raised to the least."""
        values = numbers_in(options) | {name: max(1, sizes.get(name, 1)) for name in self.sizes}
        for name in self.sizes * 2:  # One limit may depend on a later size.
            allowed = self.allowed(name, values)
            values[name] = allowed[max(0, bisect.bisect_right(allowed, values[name]) - 1)]
        return Named({name: values[name] for name in self.sizes})

    def least(self, options: Mapping[str, Any]) -> Named:
        """The smallest sizes, as near as one pass over limits that depend on each other can tell."""
        for start in (1, 2, 4, 16, 256):
            with contextlib.suppress(CaseError):
                return self.nearest(dict.fromkeys(self.sizes, start), options)
        return self.nearest({}, options)

    @property
    def corners(self) -> list[str]:
        """What a thorough run must check: each value of each option, and each gradient."""
        return choices_in(((name, x) for name, values in self.options.items() for x in values), self.gradients)

    @property
    def simplest_options(self) -> Named:
        return Named({name: values[0] for name, values in self.options.items()})
