"""The runs of steps that models are made of, and that compilers' fusion passes look for. Each builds on one value."""

import math
from collections.abc import Callable

from opsuite.errors import require
from opsuite.program.constant import full
from opsuite.program.dtypes import DTYPES
from opsuite.program.graph import Node
from opsuite.program.outside import FLOATS, NUMBERS, Draft
from opsuite.program.step import KINDS
from opsuite.steps.comparisons import Clamp, Compare, Select
from opsuite.steps.conversions import Convert
from opsuite.steps.dot import DotGeneral
from opsuite.steps.dynamic import DynamicSlice, DynamicUpdate
from opsuite.steps.moves import Broadcast, Concatenate, Iota, Reshape, Slice, Transpose
from opsuite.steps.reductions import Reduce

_QUANTISED = {"int8": (-127, 127), "uint8": (0, 255), "float8_e4m3fn": (-448, 448), "int32": (-8, 7)}


def softmax(g: Draft) -> Node:
    x = _widened(g, g.operand(FLOATS, min_rank=1))
    axis = _feature_axis(g, x)
    if g.choices.chance(30):
        x = g.apply(Select(), _triangle(g, x), x, full(g.program, g.choices.pick((-math.inf, -100)), x.type))
    shifted = _do(g, "subtract", x, _over(g, Reduce((axis,), combiner="maximum"), x))
    powers = _do(g, "exponential", shifted)
    total = _over(g, Reduce((axis,)), powers)
    if g.choices.chance(30):
        return _do(g, "subtract", shifted, _do(g, "log", total))
    return _do(g, "divide", powers, total)


def normalisation(g: Draft) -> Node:
    narrow = g.operand(FLOATS, min_rank=1)
    x = _widened(g, narrow)
    axes = g.axes(x) if g.choices.chance(40) else (x.type.rank - 1,)
    count = math.prod(x.type.shape[axis] for axis in axes)
    if g.choices.chance(50):
        x = _do(g, "subtract", x, _do(g, "divide", _over(g, Reduce(axes), x), count))
    variance = _do(g, "divide", _over(g, Reduce(axes), _do(g, "multiply", x, x)), count)
    x = _do(g, "multiply", x, _do(g, "rsqrt", _do(g, "add", variance, 2**-10)))
    if x.type != narrow.type:
        x = g.apply(Convert(narrow.type.dtype), x)
    return _do(g, "multiply", x, g.like(x.type)) if g.choices.chance(50) else x


def quantisation(g: Draft) -> Node:
    """To a narrow type, and mostly back."""
    x = g.operand(FLOATS)
    dtype = g.choices.pick(list(_QUANTISED))
    scale = g.choices.pick((0.5, 2, 2**-5))
    scaled = _do(g, "divide", x, scale) if g.choices.chance(50) else _do(g, "multiply", x, 1 / scale)
    if DTYPES[dtype].integer:
        scaled = _do(g, g.choices.pick(("round_nearest_even", "round_nearest_afz", "floor")), scaled)
    low, high = (full(g.program, end, x.type) for end in _QUANTISED[dtype])
    stored = g.apply(Convert(dtype), g.apply(Clamp(), low, scaled, high))
    if g.choices.chance(25):
        return stored
    return _do(g, "multiply", g.apply(Convert(x.type.dtype), stored), scale)


def gate(g: Draft) -> Node:
    """As in SiLU, GELU and a gated linear unit."""
    x = g.operand(FLOATS)
    kind = g.choices.pick(("logistic", "tanh", "erf"))
    opening = _do(g, kind, x)
    if kind != "logistic":
        opening = _do(g, "multiply", _do(g, "add", opening, 1), 0.5)
    return _do(g, "multiply", x if g.choices.chance(60) else g.like(x.type), opening)


def masking(g: Draft) -> Node:
    x = g.operand(NUMBERS, min_rank=1)
    mask = _triangle(g, x)
    if g.choices.chance(40):
        return _do(g, "multiply", x, g.apply(Convert(x.type.dtype), mask))
    return g.apply(Select(), mask, x, g.like(x.type))


def dense_layer(g: Draft) -> Node:
    """A product with the bias, activation and residual that a library's epilogue may take in."""
    x = g.operand(FLOATS, min_rank=2)
    last = x.type.rank - 1
    weights = g.like(x.type.with_shape((x.type.shape[last], g.size())))
    y = g.apply(DotGeneral(lhs_summed=(last,), rhs_summed=(0,)), x, weights)
    bias = g.like(y.type.with_shape(y.type.shape[last:]))
    y = _do(g, "add", y, g.apply(Broadcast(y.type.shape, (last,)), bias))
    if g.choices.chance(70):
        y = _do(g, "maximum", y, 0) if g.choices.chance(70) else _do(g, "tanh", y)
    return _do(g, "add", y, g.like(y.type)) if g.choices.chance(30) else y


def change_of_heads(g: Draft) -> Node:
    """An axis is split, the axes change places, and two are merged again."""
    x = g.operand(min_rank=1)
    shape = list(x.type.shape)
    axis = _feature_axis(g, x)
    factors = [n for n in range(2, min(shape[axis], 17)) if shape[axis] % n == 0]
    require(factors, "it cannot be split")
    heads = g.choices.pick(factors)
    shape[axis : axis + 1] = heads, shape[axis] // heads
    order = list(range(len(shape)))
    other = g.choices.pick([axis + 1, max(axis - 1, 0)])
    order[axis], order[other] = other, axis
    moved = g.apply(Transpose(tuple(order)), g.apply(Reshape(tuple(shape)), x))
    return g.apply(Reshape(x.type.shape if g.choices.chance(50) else (moved.type.size // shape[-1], shape[-1])), moved)


def update_in_place(g: Draft) -> Node:
    """A piece is read, changed and written back, mostly where it was."""
    x = g.operand(NUMBERS, min_rank=1)
    axis = g.axis(x)
    spare = g.choices.integer(0, x.type.shape[axis] - 1)
    start = g.index((), spare + 1, "int32")
    piece = g.apply(DynamicSlice((axis,), tuple(spare if i == axis else 0 for i in range(x.type.rank))), x, start)
    if g.choices.chance(35):
        start = g.index((), spare + 1, "int32")
    return g.apply(DynamicUpdate((axis,)), x, _changed(g, piece), start)


def split_and_join(g: Draft) -> Node:
    """As in a rotary embedding or a shift of a cache."""
    x = g.operand(NUMBERS, min_rank=1)
    axis = _feature_axis(g, x)
    size = x.type.shape[axis]
    require(size > 1, "it cannot be split")
    seam = size // 2 if g.choices.chance(60) else g.choices.integer(1, size - 1)
    parts = g.choices.shuffled([_part(g, x, axis, 0, seam), _part(g, x, axis, seam, size)])
    return g.apply(Concatenate(axis), *(_changed(g, part) if g.choices.chance(50) else part for part in parts))


def join_and_split(g: Draft) -> Node:
    """As in projections that are computed together. The cut is at the seam or next to it."""
    x = g.operand(NUMBERS, min_rank=1)
    axis = _feature_axis(g, x)
    size = x.type.shape[axis]
    joined = g.apply(Concatenate(axis), x, g.like(x.type))
    if g.choices.chance(60):
        joined = _changed(g, joined)
    start = g.choices.pick((0, 1, size - 1))
    return _do(g, "add", _part(g, joined, axis, start, start + size), _part(g, joined, axis, size, 2 * size))


MOTIFS: tuple[Callable[[Draft], Node], ...] = (
    softmax,
    normalisation,
    quantisation,
    gate,
    masking,
    dense_layer,
    change_of_heads,
    update_in_place,
    split_and_join,
    join_and_split,
)


def _do(g: Draft, kind: str, x: Node, *others: Node | float) -> Node:
    """An elementwise step. A number stands for a constant of the first operand's type."""
    operands = (other if isinstance(other, Node) else full(g.program, other, x.type) for other in others)
    return g.apply(KINDS[kind](), x, *operands)


def _widened(g: Draft, x: Node) -> Node:
    """Models compute their statistics in float32."""
    is_narrow = DTYPES[x.type.dtype].bits < 32
    return g.apply(Convert("float32"), x) if is_narrow and g.choices.chance(80) else x


def _feature_axis(g: Draft, x: Node) -> int:
    return g.axis(x) if g.choices.chance(40) else x.type.rank - 1


def _over(g: Draft, reduction: Reduce, x: Node) -> Node:
    """Its result, broadcast back to the shape of `x`."""
    kept = tuple(axis for axis in range(x.type.rank) if axis not in reduction.axes)
    reduced = g.apply(reduction, x)
    if g.choices.chance(40):
        return g.apply(Broadcast(x.type.shape, kept), reduced)
    # As `keepdims` lowers it.
    with_units = tuple(size if axis in kept else 1 for axis, size in enumerate(x.type.shape))
    reduced = g.apply(Broadcast(with_units, kept), reduced)
    return g.apply(Broadcast(x.type.shape, tuple(range(x.type.rank))), reduced)


def _triangle(g: Draft, x: Node) -> Node:
    """A mask by position: causal, a diagonal, or up to a length."""
    shape = x.type.shape
    last = x.type.rank - 1
    if last and g.choices.chance(60):
        limit = g.apply(Iota(shape, last - 1))
    else:
        limit = g.apply(Broadcast(shape, ()), g.index((), shape[last], "int32"))
    return g.apply(Compare(g.choices.pick(("le", "le", "ge", "eq"))), g.apply(Iota(shape, last)), limit)


def _changed(g: Draft, x: Node) -> Node:
    kind = g.choices.pick(("add", "multiply", "negate"))
    return _do(g, kind, x) if kind == "negate" else _do(g, kind, x, g.like(x.type))


def _part(g: Draft, x: Node, axis: int, start: int, stop: int) -> Node:
    return g.apply(Slice.along(x.type, axis, start, stop), x)
