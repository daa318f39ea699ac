"""The steps of each neighbour.

After the result, a neighbour is applied to a node. Before an operand it works backwards: it says which
type it needs in order to give the operand's. Either raises `CaseError` where it does not fit.

| kind | reads |
|---|---|
| transpose | moves `axis` by `amount` places |
| reshape | merges `axis` with the `amount` axes after it; on the last axis, splits it |
| slice | drops `low` and `high` elements of `axis`, and keeps every `amount`-th |
| pad | pads `span` axes from `axis` by `low` and `high`, with `amount - 1` zeros between elements |
| dynamic_slice | drops `amount` elements of `axis`, from a start of `low` that the compiler cannot see and may clamp |
| dynamic_update | writes into another input that is longer by `amount`, from such a start |
| roll | by `amount` along `axis` |
| concatenate | joins `amount` elements of another input along `axis` |
| broadcast | a new `axis`; after the result its size is `amount` |
| sum | over `axis` and the next ones, `amount` in all; before an operand, over one axis of size `amount` |
| matmul | contracts `axis` with a matrix whose other size is `amount` |
| reverse | `span` axes from `axis` |
| bias, product | adds or multiplies by another input, which has only `span` axes from `axis` |
| scale | by `amount`, halved `low` times |
| select | keeps the elements where another input is positive |

`shortcut`, `again` and `twin` involve the operator's operands, and so belong to `lowering.py`.
"""

import dataclasses
from collections.abc import Callable

from opsuite.cases.context import Neighbour
from opsuite.errors import require
from opsuite.program.constant import Constant, full
from opsuite.program.dtypes import DTYPES
from opsuite.program.graph import Node, Program
from opsuite.program.records import replaced, without
from opsuite.program.types import Shape, Type
from opsuite.steps.arithmetic import Add, Multiply
from opsuite.steps.comparisons import Relu
from opsuite.steps.conversions import Convert
from opsuite.steps.dot import JaxDot
from opsuite.steps.dynamic import DynamicSlice, DynamicUpdate
from opsuite.steps.moves import Broadcast, Concatenate, Pad, Reshape, Reverse, Transpose, sliced
from opsuite.steps.reductions import Reduce

_KEEP_THE_TYPE = ("relu", "residual", "scale", "bias", "reverse", "product", "square", "select", "roll")


@dataclasses.dataclass(frozen=True)
class HiddenStart(Constant):
    """Without the barrier XLA would make a dynamic move a static one."""

    def call(self, *operands: str) -> str:
        return f"lax.optimization_barrier(jnp.array({self.values}))"

    def work(self, result: Type, *operands: Type) -> int:
        return 0


def _start(program: Program, n: Neighbour) -> Node:
    require(0 <= n.low < 2**31, f"{n} starts out of range")
    return program.apply(HiddenStart(str(n.low), (), "int32"))


def _converted(program: Program, node: Node, dtype: str) -> Node:
    old = DTYPES[node.type.dtype]
    new = DTYPES[dtype]
    require(old != new, f"{dtype} needs no convert")
    # These would turn a rounding error into a different answer, or drop the imaginary part.
    lossy = new.kind == "bool" or (old.inexact and not new.inexact) or old.kind == "complex" != new.kind
    require(not lossy, f"a neighbour does not convert from {old.name} to {new.name}")
    return program.apply(Convert(dtype), node)


def after(program: Program, n: Neighbour, node: Node) -> Node:
    type = node.type
    match n.kind:
        case "convert":
            return _converted(program, node, str(n.dtype))
        case "relu":
            return program.apply(Relu(), node)
        case "residual":
            return program.apply(Add(), node, program.fresh(type))
        case "square":
            return program.apply(Multiply(), node, node)
        case "select":
            return program.apply(Relu(), node, program.fresh(type))
        case "bias" | "product":
            axes = _spanned(n, type)
            other = program.fresh(type.with_shape(tuple(type.shape[axis] for axis in axes)))
            other = program.apply(Broadcast(type.shape, axes), other) if len(axes) < type.rank else other
            return program.apply(Add() if n.kind == "bias" else Multiply(), node, other)
        case "scale":
            require(type.dtype != "bool" and n.amount < 8, "scale is by less than 8, and not of bool")
            require(n.low == 0 or (0 < n.low < 3 and DTYPES[type.dtype].inexact), "scale halves floats, at most twice")
            factor = n.amount / 2**n.low if n.low else n.amount
            return program.apply(Multiply(), node, full(program, factor, type))
        case "broadcast":
            axis = n.axis % (type.rank + 1)
            return _broadcast(program, node, _inserted(type.shape, axis, n.amount), axis)
    axis, size = _axis(n, type)
    match n.kind:
        case "reverse":
            return program.apply(Reverse(_spanned(n, type)), node)
        case "roll":
            require(n.amount < size, f"{n} does not fit {type}")
            ends = (size - n.amount, size), (0, size - n.amount)
            return program.apply(Concatenate(axis), *(sliced(program, node, axis, *end) for end in ends))
        case "dynamic_slice":
            return program.apply(
                DynamicSlice((axis,), replaced((0,) * type.rank, axis, n.amount)), node, _start(program, n)
            )
        case "dynamic_update":
            whole = program.fresh(type.with_axis(axis, size + n.amount))
            return program.apply(DynamicUpdate((axis,)), whole, node, _start(program, n))
        case "transpose":
            return program.apply(Transpose(_order(n, type)), node)
        case "reshape":
            return program.apply(Reshape(_regrouped(n, type)), node)
        case "slice":
            return sliced(program, node, axis, n.low, size - n.high, n.amount)
        case "pad":
            config = tuple(
                (n.low, n.high, n.amount - 1) if i in _spanned(n, type) else (0, 0, 0) for i in range(type.rank)
            )
            return program.apply(Pad(config), node, full(program, 0, type.with_shape(())))
        case "concatenate":
            return program.apply(Concatenate(axis), node, program.fresh(type.with_axis(axis, n.amount)))
        case "sum":
            return program.apply(Reduce(tuple(sorted({(axis + i) % type.rank for i in range(n.amount)}))), node)
    require(n.kind == "matmul", f"{n.kind} can only follow the result directly")
    return _matmul(program, node, axis, n.amount)


def before(program: Program, n: Neighbour, wanted: Type, source: Callable[[Type], Node]) -> Node:
    """A node of type `wanted`, made by `n` from the node that `source` gives for the type it needs."""
    match n.kind:
        case "convert":
            return _converted(program, source(Type(wanted.shape, str(n.dtype))), wanted.dtype)
        case "sum":
            axis = n.axis % (wanted.rank + 1)
            return program.apply(Reduce((axis,)), source(wanted.with_shape(_inserted(wanted.shape, axis, n.amount))))
        case kind if kind in _KEEP_THE_TYPE:
            return after(program, n, source(wanted))
    axis, size = _axis(n, wanted)
    match n.kind:
        case "broadcast":
            return _broadcast(program, source(wanted.with_shape(without(wanted.shape, axis))), wanted.shape, axis)
        case "reshape":
            return program.apply(Reshape(wanted.shape), source(wanted.with_shape(_regrouped(n, wanted))))
        case "matmul":
            return _matmul(program, source(wanted.with_axis(axis, n.amount)), axis, size)
        case "transpose":
            order = _order(n, wanted)
            needed = wanted.with_shape(tuple(wanted.shape[order.index(i)] for i in range(wanted.rank)))
        case "slice":
            needed = wanted.with_axis(axis, n.low + size * n.amount + n.high)
        case "pad":
            needed = wanted
            for padded in _spanned(n, wanted):
                inner = wanted.shape[padded] - n.low - n.high
                require(inner > 0 and (inner - 1) % n.amount == 0, f"no input pads to {wanted} by {n}")
                needed = needed.with_axis(padded, (inner - 1) // n.amount + 1)
        case "dynamic_slice":
            needed = wanted.with_axis(axis, size + n.amount)
        case _:
            needed = wanted.with_axis(axis, size - n.amount)
    require(min(needed.shape) >= 0, f"{n} does not fit {wanted}")
    return after(program, n, source(needed))


def _axis(n: Neighbour, type: Type) -> tuple[int, int]:
    require(type.rank, f"{n.kind} needs an axis, and a scalar has none")
    return n.axis % type.rank, type.shape[n.axis % type.rank]


def _spanned(n: Neighbour, type: Type) -> tuple[int, ...]:
    return tuple(sorted((n.axis + i) % type.rank for i in range(min(n.span, type.rank))))


def _inserted(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis:])


def _broadcast(program: Program, node: Node, shape: Shape, axis: int) -> Node:
    return program.apply(Broadcast(shape, without(tuple(range(len(shape))), axis)), node)


def _order(n: Neighbour, type: Type) -> tuple[int, ...]:
    axis = n.axis % type.rank
    require(n.amount % type.rank, f"{n} moves nothing in {type}")
    return _inserted(without(tuple(range(type.rank)), axis), (axis + n.amount) % type.rank, axis)


def _regrouped(n: Neighbour, type: Type) -> Shape:
    axis, size = _axis(n, type)
    if axis == type.rank - 1:
        factor = next((factor for factor in (2, 3, 5, 7) if size % factor == 0), 1)
        return (*type.shape[:-1], factor, size // factor)
    stop = axis + n.amount + 1
    return (*type.shape[:axis], type.with_shape(type.shape[axis:stop]).size, *type.shape[stop:])


def _matmul(program: Program, node: Node, axis: int, size: int) -> Node:
    """Replaces `axis` with one of `size`, through a matrix."""
    rank = node.type.rank
    matrix = program.fresh(node.type.with_shape((node.type.shape[axis], size)))
    product = program.apply(JaxDot(lhs_summed=(axis,), rhs_summed=(0,)), node, matrix)
    if axis == rank - 1:
        return product
    return program.apply(Transpose(_inserted(tuple(range(rank - 1)), axis, rank - 1)), product)
