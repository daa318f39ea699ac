"""The third set of planted faults: three on one primitive, nine on a pair, three on a chain of three."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax._src import core

from ._planting import Eqn, Fault, Rewrite, compute, operand, pair, ramp, result, run, single, takes, triple


def _constant(atom: Any) -> Any:
    return np.asarray(atom.val) if isinstance(atom, core.Literal) else None


def _div(eqn: Eqn) -> Rewrite:
    def wrong(x: Array, y: Array) -> Array:
        quotient = lax.div(x.astype(np.float32), y.astype(np.float32)).astype(x.dtype)
        return jnp.where((y == 0) | (y == -1), lax.div(x, y), quotient)

    return compute(eqn, wrong) if operand(eqn).dtype == np.int32 and result(eqn).size >= 4 else None


def _cumulative_extreme(eqn: Eqn) -> Rewrite:
    if not eqn.params["reverse"] or eqn.params["axis"] == operand(eqn).ndim - 1:
        return None
    return compute(eqn, lambda x: eqn.primitive.bind(x, **eqn.params | {"reverse": False}))


def _concatenate(eqn: Eqn) -> Rewrite:
    distinct = list({id(atom): atom for atom in eqn.invars}.values())
    if len(distinct) == len(eqn.invars):
        return None
    return [eqn.replace(invars=[atom for first in distinct for atom in eqn.invars if atom is first])]


def _transpose_of_transpose(outer: Eqn, inner: Eqn) -> Rewrite:
    order = [outer.params["permutation"][axis] for axis in inner.params["permutation"]]
    return compute(outer, lambda x: lax.transpose(x, order).reshape(result(outer).shape), inner.invars)


def _pad_of_pad(outer: Eqn, inner: Eqn) -> Rewrite:
    axes = list(zip(outer.params["padding_config"], inner.params["padding_config"], strict=True))
    if any(second[2] or min(*second, *first) < 0 for second, first in axes):
        return None
    merged = [(second[0] + first[0], second[1] + first[1], first[2]) for second, first in axes]
    return compute(outer, lambda x, value: lax.pad(x, value, merged), [inner.invars[0], outer.invars[1]])


def _slice_of_rev(outer: Eqn, inner: Eqn) -> Rewrite:
    reversed_axes = inner.params["dimensions"]
    starts, limits = list(outer.params["start_indices"]), list(outer.params["limit_indices"])
    for axis in reversed_axes:
        size = operand(outer).shape[axis]
        starts[axis], limits[axis] = size - limits[axis], size - starts[axis]

    def wrong(x: Array) -> Array:
        return lax.rev(lax.slice(x, starts, limits, outer.params["strides"]), reversed_axes)

    return compute(outer, wrong, inner.invars)


def _extreme_of_neg(outer: Eqn, inner: Eqn) -> Rewrite:
    opposite = lax.reduce_min if outer.primitive.name == "reduce_max" else lax.reduce_max
    if not takes(inner, np.integer):
        return None
    return compute(outer, lambda x: lax.neg(opposite(x, outer.params["axes"])), inner.invars)


def _sum_of_convert(outer: Eqn, inner: Eqn) -> Rewrite:
    narrow, wide = operand(inner).dtype, result(inner).dtype
    if narrow not in (np.int8, np.uint8, np.int16, np.uint16) or wide.itemsize <= narrow.itemsize:
        return None
    return compute(outer, lambda x: lax.reduce_sum(x, outer.params["axes"]).astype(wide), inner.invars)


def _dynamic_slice_of_slice(outer: Eqn, inner: Eqn) -> Rewrite:
    if any(stride != 1 for stride in inner.params["strides"] or ()):
        return None

    def wrong(x: Array, *starts: Array) -> Array:
        offsets = zip(starts, inner.params["start_indices"], strict=True)
        return outer.primitive.bind(x, *(start.astype(np.int32) + offset for start, offset in offsets), **outer.params)

    one_start_per_axis = len(outer.invars) == 1 + operand(outer).ndim
    return compute(outer, wrong, [inner.invars[0], *outer.invars[1:]]) if one_start_per_axis else None


def _dot_of_rev(outer: Eqn, inner: Eqn) -> Rewrite:
    (contracted, _), _ = outer.params["dimension_numbers"]
    if not set(inner.params["dimensions"]) <= set(contracted):
        return None
    return [outer.replace(invars=[inner.invars[0], outer.invars[1]])]


def _compare_of_add(outer: Eqn, inner: Eqn) -> Rewrite:
    def wrong(x: Array, y: Array, bound: Array) -> Array:
        return jnp.broadcast_to(outer.primitive.bind(x, bound - y), result(outer).shape)

    return compute(outer, wrong, [*inner.invars, outer.invars[1]]) if takes(inner, np.unsignedinteger) else None


def _window_of_pad(outer: Eqn, inner: Eqn) -> Rewrite:
    config = inner.params["padding_config"]
    if max(outer.params["base_dilation"], default=1) > 1 or any(pad[2] or min(pad) < 0 for pad in config):
        return None
    both = zip(outer.params["padding"], config, strict=True)
    padding = tuple((own[0] + pad[0], own[1] + pad[1]) for own, pad in both)
    return [outer.replace(invars=[inner.invars[0]], params=outer.params | {"padding": padding})]


def _softmax_shift(outer: Eqn, middle: Eqn, inner: Eqn) -> Rewrite:
    axes = outer.params["axes"]
    shift = inner.invars[1].aval
    if not takes(inner, np.floating) or operand(inner).shape != result(inner).shape:
        return None
    if shift.ndim and any(shift.shape[axis] > 1 for axis in axes):
        return None

    def wrong(x: Array, largest: Array) -> Array:
        total = middle.primitive.bind(x, **middle.params).sum(axes, keepdims=True)
        return (total * jnp.exp(-largest)).reshape(result(outer).shape).astype(result(outer).dtype)

    return compute(outer, wrong, inner.invars)


def _dense_relu(outer: Eqn, middle: Eqn, inner: Eqn) -> Rewrite:
    (contracted, _), _ = inner.params["dimension_numbers"]
    floor = _constant(outer.invars[1])
    if floor is None or floor != 0 or not contracted or result(inner).shape != result(outer).shape:
        return None
    if not takes(outer, np.floating) or result(outer).ndim < 2 or result(outer).shape[-1] <= 8:
        return None

    def wrong(product: Array, bias: Array) -> Array:
        in_tail = jnp.arange(product.shape[-1]) >= product.shape[-1] // 8 * 8
        return jnp.where(in_tail, jnp.maximum(product, 0) + bias, jnp.maximum(product + bias, 0))

    return compute(outer, wrong, middle.invars)


def _split_heads(outer: Eqn, middle: Eqn, inner: Eqn) -> Rewrite:
    shape, order = result(inner).shape, middle.params["permutation"]
    if result(inner).ndim <= operand(inner).ndim or result(outer).shape != operand(inner).shape:
        return None
    if [axis for axis in order if shape[axis] > 1] == [axis for axis, size in enumerate(shape) if size > 1]:
        return None
    return compute(outer, lambda x: x, inner.invars[:1])


FAULTS: dict[str, Fault] = {
    "division_through_floats": Fault(
        "A division of four or more int32 values goes through float32, which is inexact beyond 2**24.",
        single("div", _div),
        run(lax.div, np.int32([2**30 + 77, 9, 8, 7]), np.int32([3, 3, 3, 3])),
    ),
    "running_extreme_direction": Fault(
        "A reversed running maximum or minimum runs forwards along any axis but the last.",
        single("cummax cummin", _cumulative_extreme),
        run(lambda x: lax.cummax(x, 0, reverse=True), ramp(3, 2)),
    ),
    "repeated_parts_grouped": Fault(
        "A concatenation puts the copies of one operand side by side, although another stands between them.",
        single("concatenate", _concatenate),
        run(lambda x, y: lax.concatenate([x, y, x], 0), ramp(2), -ramp(3)),
    ),
    "transpose_of_transpose": Fault(
        "Two transposes are composed in the wrong order.",
        pair("transpose", "transpose", _transpose_of_transpose),
        run(lambda x: x.transpose(1, 0, 2).transpose(0, 2, 1), ramp(2, 2, 2)),
    ),
    "pad_of_pad": Fault(
        "Two pads are merged even if their values differ.",
        pair("pad", "pad", _pad_of_pad),
        run(lambda x: lax.pad(lax.pad(x, np.float32(7), [(1, 0, 0)]), np.float32(0), [(1, 1, 0)]), ramp(2)),
    ),
    "strided_slice_of_rev": Fault(
        "A slice moved before a reversal mirrors its limit, although its stride may stop short of that.",
        pair("slice", "rev", _slice_of_rev),
        run(lambda x: lax.slice(lax.rev(x, (0,)), (0,), (4,), (2,)), ramp(5)),
    ),
    "extreme_of_neg": Fault(
        "The maximum of negated integers becomes the negated minimum, although negation may wrap.",
        pair("reduce_max reduce_min", "neg", _extreme_of_neg),
        run(lambda x: lax.reduce_max(lax.neg(x), (0,)), np.int8([-128, 3, 5])),
    ),
    "sum_of_widened": Fault(
        "The widening of 8-bit or 16-bit integers is moved after their sum, which then overflows.",
        pair("reduce_sum", "convert_element_type", _sum_of_convert),
        run(lambda x: x.astype(np.int32).sum(), np.int8([100, 100, 100])),
    ),
    "dynamic_slice_of_slice": Fault(
        "A dynamic slice merged with a slice clamps its start to the whole array, and not to the slice.",
        pair("dynamic_slice", "slice", _dynamic_slice_of_slice),
        run(lambda x, i: lax.dynamic_slice(lax.slice(x, (1,), (5,)), (i,), (2,)), ramp(8), np.int32(4)),
    ),
    "dot_of_rev": Fault(
        "A reversal of contracted axes is dropped as if the other operand were reversed too.",
        pair("dot_general", "rev", _dot_of_rev),
        run(lambda x, y: lax.rev(x, (1,)) @ y, ramp(2, 3), ramp(3, 2)),
    ),
    "compare_of_add": Fault(
        "x + y < z becomes x < z - y for unsigned integers, although either side may wrap.",
        pair("lt le gt ge", "add", _compare_of_add),
        run(lambda x, y, z: x + y < z, np.uint32([1, 1]), np.uint32([5, 1]), np.uint32([3, 3])),
    ),
    "window_of_pad": Fault(
        "A pad is folded into a window's padding even if its value is not the identity.",
        pair("reduce_window_max reduce_window_min reduce_window_sum", "pad", _window_of_pad),
        run(
            lambda x: lax.reduce_window(lax.pad(x, np.float32(0), [(2, 0, 0)]), -np.inf, lax.max, (2,), (1,), "VALID"),
            -ramp(4),
        ),
    ),
    "softmax_shift_factored_out": Fault(
        "The sum of exp(x - m) becomes exp(-m) times the sum of exp(x), which overflows for large logits.",
        triple("reduce_sum", "exp", "sub", _softmax_shift),
        run(lambda x: jnp.exp(x - x.max(1, keepdims=True)).sum(1), 20 * ramp(2, 3)),
    ),
    "relu_before_bias": Fault(
        "A fused product, bias and ReLU adds the bias last in the columns after the last block of eight.",
        triple("max", "add", "dot_general", _dense_relu),
        run(lambda x, w, b: jnp.maximum(x @ w + b, 0), ramp(2, 2), -ramp(2, 9), ramp(9)),
    ),
    "shuffle_cancelled": Fault(
        "A split of axes and the reshape that undoes it cancel, together with the transpose between them.",
        triple("reshape", "transpose", "reshape", _split_heads),
        run(lambda x: x.reshape(2, 2, 3).transpose(0, 2, 1).reshape(2, 6), ramp(2, 6)),
    ),
}
