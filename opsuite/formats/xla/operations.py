"""Cases from operations in XLA's terms, which HLO, StableHLO and jaxprs share."""

import contextlib
import dataclasses
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence

from opsuite.cases.case import Case
from opsuite.cases.context import Algorithm, Context, Neighbour, Precision
from opsuite.errors import CaseError, require
from opsuite.formats.base import Entry, Note
from opsuite.ops.base import Geometry
from opsuite.ops.conv.geometry import MAX_SPATIAL, Conv, channels_first, mixes_fp8
from opsuite.ops.dot.geometry import Dot
from opsuite.ops.expand.geometry import Expand
from opsuite.program.dtypes import DTYPES, canonical
from opsuite.program.types import Shape, Type
from opsuite.steps.dot import DimensionNumbers
from opsuite.steps.window import Window

Axes = Sequence[int]
Found = Iterator[Case | str]
"""A case, after a line for each way in which it is simpler than its operation."""

SHARDING_DROPPED = "a sharding is dropped, so each case runs on one device"
LAYOUT_DROPPED = "a layout in memory is replaced by the default one"
_WIDENINGS = {("float", "float"), ("complex", "complex"), ("int", "int"), ("uint", "uint"), ("int", "uint")}
_PRECISIONS = typing.get_args(Precision)


class Inexpressible(Exception):
    """A valid operation that no case can say. The message is the reason under which it is counted."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sliding:
    """How a kernel moves: one value for each spatial axis, or none for the default."""

    stride: Axes = ()
    low: Axes = ()
    high: Axes = ()
    input_dilation: Axes = ()
    kernel_dilation: Axes = ()
    reversal: Axes = ()


def entries(operation: str, where: str, label: str, translate: Callable[[], Iterable[Case | str]]) -> list[Entry]:
    """What `translate` finds, or the one note that says why it finds nothing."""
    try:
        found = list(translate())
    except Inexpressible as reason:
        return [Note("left out", f"{operation}: {reason}", where)]
    except CaseError as error:
        return [Note("warning", f"{operation}: {error}", where)]
    return [
        Note("simplified", f"{operation}: {item}", where)
        if isinstance(item, str)
        else dataclasses.replace(item, label=label)
        for item in found
    ]


def other(operation: str, where: str = "") -> Note:
    return Note("left out", "no case has this operation", where, name=operation[:60])


def array(shape: Iterable[int], element: str) -> Type:
    try:
        return Type(tuple(shape), canonical(element))
    except CaseError:
        raise Inexpressible(f"no case has the element type {element:.40}") from None


def axis_labels(labels: Sequence[Sequence[str]]) -> list[list[int]]:
    """From labels such as `b01f`, `01io`, `b01f` to where each array holds the axes of NCHW or OIHW order."""
    require(len(labels) == 3, "input, kernel and result must each have dimension labels")
    specs = []
    for given, named in zip(labels, ("bf", "oi", "bf")):
        if "?" in given:
            raise Inexpressible("an axis has no role")
        wanted = [*named, *map(str, range(len(given) - 2))]
        require(sorted(given) == sorted(wanted), f"labels {''.join(given):.40} must order {''.join(wanted):.40}")
        specs.append([given.index(label) for label in wanted])
    return specs


def convolution(
    lhs: Type,
    rhs: Type,
    result: Type | None,
    specs: Sequence[Axes],
    sliding: Sliding,
    groups: tuple[int, int],
    precision: Sequence[str],
) -> Found:
    """`specs` are as in `lax.ConvDimensionNumbers`; `groups` are the feature and the batch group count."""
    rank = lhs.rank - 2
    fits = all(sorted(spec) == list(range(lhs.rank)) for spec in specs) and rhs.rank == lhs.rank >= 2
    require(fits, f"the dimension numbers do not fit operands of shapes {lhs.shape} and {rhs.shape}")
    if rank > MAX_SPATIAL:
        raise Inexpressible(f"more than {MAX_SPATIAL} spatial axes")
    require(min(groups) >= 1, f"the group counts {groups} must be at least 1")
    stated = {name: values for name, values in vars(sliding).items() if values}
    for name, values in stated.items():
        require(len(values) == rank, f"{name} has {len(values)} values for {rank} spatial axes")
    if flips := stated.pop("reversal", None):
        stated["reversed"] = [bool(flip) for flip in flips]
    batch, _, *sizes = (lhs.shape[axis] for axis in specs[0])
    outputs, inputs, *kernels = (rhs.shape[axis] for axis in specs[1])
    if 0 in kernels:
        raise Inexpressible("the kernel has an empty spatial axis")
    layout = ["".join(c for _, c in sorted(zip(spec, letters))) for spec, letters in zip(specs, channels_first(rank))]
    conv = Conv(
        batch=batch // groups[1],
        in_features=inputs,
        out_features=outputs // (groups[0] * groups[1]),
        feature_groups=groups[0],
        batch_groups=groups[1],
        windows=tuple(
            Window(size=sizes[axis], kernel=kernels[axis], **{name: values[axis] for name, values in stated.items()})
            for axis in range(rank)
        ),
        layout=(layout[0], layout[1], layout[2]),
    )
    fits = (conv.lhs_shape, conv.rhs_shape) == (lhs.shape, rhs.shape)
    require(fits, f"shapes {lhs.shape} and {rhs.shape} do not fit {groups[0]} feature and {groups[1]} batch groups")
    yield from _contraction(conv, conv.out_shape, lhs, rhs, result, precision)


def dot(lhs: Type, rhs: Type, result: Type | None, numbers: DimensionNumbers, precision: Sequence[str]) -> Found:
    """`precision` holds one name for each operand, or the name of an algorithm preset."""
    geometry = Dot.of(lhs.shape, rhs.shape, numbers)
    yield from _contraction(geometry, geometry.out_shape, lhs, rhs, result, precision)


def broadcast(operand: Type, result: Type, dimensions: Axes) -> Found:
    require(operand.dtype == result.dtype, f"the operand is {operand.dtype} but the result {result.dtype}")
    yield Case(Expand.of(operand.shape, result.shape, tuple(dimensions)), operand.dtype)


def _contraction(
    geometry: Geometry,
    shape: Shape,
    lhs: Type,
    rhs: Type,
    result: Type | None,
    precision: Sequence[str],
) -> Found:
    if result:
        require(result.shape == shape, f"the result is stated as {result.shape}, but the operands give {shape}")
    chosen: typing.Any = None
    if len(precision) == 1 and precision[0] in typing.get_args(Algorithm):
        chosen = precision[0]
    elif unknown := set(precision) - set(_PRECISIONS):
        raise Inexpressible(f"no case has the precision or algorithm {min(unknown):.60}")
    elif set(precision) - {"default"}:
        chosen = max(precision, key=_PRECISIONS.index)
        if len(set(precision)) > 1:
            yield "the operands' precisions differ, and both run at the higher one"
    dtype = result.dtype if result else None
    context = Context(precision=chosen)
    try:
        mixed = isinstance(geometry, Conv) and lhs.dtype != rhs.dtype
        require(not mixed or mixes_fp8(lhs.dtype, rhs.dtype), "StableHLO has no such convolution")
        yield Case(geometry, lhs.dtype, dtype, rhs.dtype, context)
    except CaseError:
        yield "a mixture of types that `jax.lax` does not take runs in one type, between converts"
        yield _converted(geometry, lhs.dtype, rhs.dtype, dtype, context)


def _converted(geometry: Geometry, lhs: str, rhs: str, result: str | None, context: Context) -> Case:
    """XLA mixes more types than `jax.lax` does. Such an operation runs in one type, between converts."""
    for wide in (lhs, rhs, "int32", "float32"):
        # A float that is out of an integer's range has no defined conversion.
        defined = not (result and DTYPES[wide].inexact and DTYPES[result].kind != DTYPES[wide].kind)
        if _holds(wide, lhs) and _holds(wide, rhs) and defined:
            narrows = result and not _holds(result, wide)
            converts = [Neighbour("convert", on, dtype=name) for on, name in enumerate((lhs, rhs)) if name != wide]
            converts += [Neighbour("convert", dtype=result)] if narrows else []
            around = dataclasses.replace(context, neighbours=tuple(converts))
            with contextlib.suppress(CaseError):
                return Case(geometry, wide, None if narrows else result, context=around)
    algorithm = f" by {context.precision}" if context.precision in typing.get_args(Algorithm) else ""
    raise Inexpressible(f"no case multiplies {lhs} by {rhs} into {result or 'either'}{algorithm}")


def _holds(wide: str, narrow: str) -> bool:
    """Whether every value of one type is a value of the other."""
    outer = DTYPES[wide]
    inner = DTYPES[narrow]
    if outer.format and inner.integer:
        return outer.format.digits >= inner.bits
    return wide == narrow or (outer.bits > inner.bits and (outer.kind, inner.kind) in _WIDENINGS)
