"""Halves the sizes of example arguments, for as long as a kernel and its reference stay the same programs.

A kernel that was written for one shape promises nothing of others. So it must keep its operations, more than one
tile where it had more, tiles that divide what they divided, and no constant in place of one that the
reference works out from a shape.
"""

import collections
import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core

from opsuite.program.dtypes import DTYPES
from opsuite.program.types import Type

# Arguments are left as they are up to the first size of an array, and else scaled to the second if they can be.
_AFFORDABLE = 1 << 17
_SMALL = 1 << 11
_LEAST_SIZE = 8
_NO_SIZES = frozenset([0, 1, math.inf])


@dataclasses.dataclass(frozen=True)
class Scaling:
    sizes: Mapping[int, int] = dataclasses.field(default_factory=dict)
    """For each length of an axis that is to change, the new one. Axes of one length stay alike."""
    may_fix_sizes: bool = True
    """Whether some number that stays as it was may stand for a size."""


@dataclasses.dataclass(frozen=True)
class _Trace:
    outline: Mapping[tuple, int]
    """Its operations and loops, with every count and size above 2 taken as 2."""
    ragged: int
    """How many of its blocks and slices do not divide their array."""
    constants: frozenset[float]
    integers: frozenset[int]
    """Its constants of that kind and the sizes that it reshapes to, apart from the widths of its blocks and slices."""
    turns: frozenset[int]
    """Of its loops and grids."""
    results: tuple[tuple[int, ...], ...]
    largest: int
    has_narrow_floats: bool

    @classmethod
    def of(cls, function: Callable[..., Any], types: Sequence[Type]) -> "_Trace":
        shapes = [jax.ShapeDtypeStruct(type.shape, DTYPES[type.dtype].numpy) for type in types]
        closed = jax.make_jaxpr(lambda *arrays: function(*arrays))(*shapes)
        equations = list(_equations(closed.jaxpr))
        outline = collections.Counter(map(_outline, equations))
        literals = [x.val for each in equations for x in each.invars if isinstance(x, core.Literal)]
        numbers = [np.asarray(x).reshape(()) for x in (*literals, *closed.consts) if np.size(x) == 1 and _is_real(x)]
        floats = (abs(float(x)) for x in numbers if jax.numpy.issubdtype(x.dtype, np.floating))
        integers = {abs(int(x)) for x in numbers if x.dtype.kind in "iu"}
        integers.update(size for each in equations for size in each.params.get("new_sizes", ()))
        pieces = [pair for each in equations for pair in _pieces(each)]
        sizes = (math.prod(getattr(x.aval, "shape", ())) for each in equations for x in each.outvars)
        return cls(
            {key: min(count, 2) for key, count in outline.items()},
            sum(extent % piece > 0 for extent, piece in pieces if piece),
            frozenset(x for x in floats if not math.isnan(x)),
            frozenset(integers - {piece for _, piece in pieces}),
            frozenset(count for each in equations for count in _turns(each)),
            tuple(x.shape for x in closed.out_avals),
            max(*sizes, *(type.size for type in types), 0),
            any(_is_narrow_float(x.aval) for each in equations for x in each.outvars),
        )


def _is_real(x: Any) -> bool:
    dtype = getattr(x, "dtype", np.float32)
    return any(jax.numpy.issubdtype(dtype, kind) for kind in (np.floating, np.integer))


def _is_narrow_float(aval: Any) -> bool:
    dtype = getattr(aval, "dtype", np.float32)
    return bool(jax.numpy.issubdtype(dtype, np.floating)) and np.dtype(dtype).itemsize < 4


def _equations(jaxpr: Any) -> Iterator[Any]:
    for equation in jaxpr.eqns:
        yield equation
        for inner in core.jaxprs_in_params(equation.params):
            yield from _equations(inner)


def _turns(equation: Any) -> list[int]:
    grid = getattr(equation.params.get("grid_mapping"), "grid", ())
    return [size for size in (*grid, equation.params.get("length")) if isinstance(size, int)]


def _outline(equation: Any) -> tuple:
    sizes = [size for x in equation.outvars for size in getattr(x.aval, "shape", ())]
    return equation.primitive.name, *(min(size, 2) for size in (*_turns(equation), *sizes))


def _pieces(equation: Any) -> Iterator[tuple[int, int]]:
    """The length of an axis, and that of the piece which is cut from it."""
    if equation.primitive.name in ("slice", "dynamic_slice"):
        yield from zip(equation.invars[0].aval.shape, equation.outvars[0].aval.shape)
    for block in getattr(equation.params.get("grid_mapping"), "block_mappings", ()):
        array = getattr(block, "array_aval", None) or block.array_shape_dtype
        yield from zip(array.shape, (getattr(size, "block_size", 1) for size in block.block_shape))


def _stays_the_same(old: Sequence[_Trace], new: Sequence[_Trace]) -> bool:
    if any(a.outline != b.outline or b.ragged > a.ragged for a, b in zip(old, new)):
        return False
    if len({trace.results for trace in new}) > 1:
        return False
    # One function may work out from a shape what the other has within a number, such as the divisor of a mean.
    return not any(
        other.changes_floats and not one.changes_floats and one.keeps_a_float_unlike(other)
        for one, other in _pairs(old, new)
    )


@dataclasses.dataclass(frozen=True)
class _Change:
    """What scaling does to one function."""

    old: _Trace
    new: _Trace

    @property
    def changes_floats(self) -> bool:
        return self.old.constants != self.new.constants

    @property
    def changes_numbers(self) -> bool:
        return self.changes_floats or self.old.integers != self.new.integers

    def keeps_a_float_unlike(self, other: "_Change") -> bool:
        shared = other.old.constants & other.new.constants
        return bool((self.old.constants & self.new.constants) - shared - _NO_SIZES)

    def keeps_a_count_unlike(self, other: "_Change") -> bool:
        integers = (self.old.integers & self.new.integers) - (other.old.integers & other.new.integers)
        turns = (self.old.turns & self.new.turns) - (other.old.turns & other.new.turns)
        return bool((integers | turns) - _NO_SIZES)


def _pairs(old: Sequence[_Trace], new: Sequence[_Trace]) -> Iterator[tuple[_Change, _Change]]:
    """Each kernel with its reference, in both orders."""
    changes = list(map(_Change, old, new))
    for kernel, reference in zip(changes[::2], changes[1::2]):
        yield kernel, reference
        yield reference, kernel


def _may_fix_sizes(old: Sequence[_Trace], new: Sequence[_Trace]) -> bool:
    return any(
        one.keeps_a_count_unlike(other) or (other.changes_numbers and one.keeps_a_float_unlike(other))
        for one, other in _pairs(old, new)
    )


def stay_in_float32(functions: Sequence[Callable[..., Any]], types: Sequence[Type]) -> bool:
    """Whether they take these arguments, and round to no narrower type of their own accord."""
    try:
        return not any(_Trace.of(function, types).has_narrow_floats for function in functions)
    except Exception:
        return False


def scaling_of(functions: Sequence[Callable[..., Any]], types: Sequence[Type]) -> Scaling:
    """`functions` holds kernels, each followed by its reference."""

    def traces(sizes: Mapping[int, int]) -> list[_Trace] | None:
        scaled = [type.with_shape(sizes[size] for size in type.shape) for type in types]
        try:
            return [_Trace.of(function, scaled) for function in functions]
        except Exception:  # It does not take these sizes.
            return None

    sizes = {size: size for type in types for size in type.shape}
    current = traces(sizes)
    if not current or max(trace.largest for trace in current) <= _AFFORDABLE:
        return Scaling()
    own = current
    free = set(sizes)
    while free and max(trace.largest for trace in current) > _SMALL:
        size = max(sorted(free), key=sizes.__getitem__)
        # The greatest power of two below it comes first, since any usual tile that is smaller divides that.
        for smaller in dict.fromkeys([1 << max(sizes[size] - 1, 1).bit_length() - 1, sizes[size] // 2]):
            halved = traces(sizes | {size: smaller}) if smaller >= _LEAST_SIZE else None
            if halved and _stays_the_same(current, halved):
                sizes[size] = smaller
                current = halved
                break
        else:
            free.remove(size)
    return Scaling({size: new for size, new in sizes.items() if new != size}, _may_fix_sizes(own, current))
