"""The fourth set of planted faults: five on one primitive, eight on a pair, two on a chain of three."""

import itertools
import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ._planting import Eqn, Fault, Rewrite, compute, operand, pair, ramp, result, run, single, takes, triple

_REDUCTIONS = "reduce_sum reduce_prod reduce_max reduce_min reduce_and reduce_or"


def _grouped_conv(eqn: Eqn) -> Rewrite:
    groups = eqn.params["feature_group_count"]
    axis = eqn.params["dimension_numbers"].out_spec[1]
    features = result(eqn).shape[axis]
    if groups in (1, features):
        return None
    interleaved = np.arange(features).reshape(groups, -1).T.ravel()
    return compute(eqn, lambda x, kernel: jnp.take(eqn.primitive.bind(x, kernel, **eqn.params), interleaved, axis))


def _convert_to_bool(eqn: Eqn) -> Rewrite:
    if result(eqn).dtype != np.bool_ or not takes(eqn, np.floating):
        return None
    return compute(eqn, lambda x: x.astype(np.int32) != 0)


def _shift(eqn: Eqn) -> Rewrite:
    bits = 8 * operand(eqn).dtype.itemsize
    return compute(eqn, lambda x, count: eqn.primitive.bind(x, count & (bits - 1))) if bits >= 32 else None


def _tanh(eqn: Eqn) -> Rewrite:
    def wrong(x: Array) -> Array:
        grown = lax.expm1(2 * x.astype(np.float32))
        return (grown / (grown + 2)).astype(x.dtype)

    narrow = takes(eqn, np.floating) and operand(eqn).dtype.itemsize <= 4
    return compute(eqn, wrong) if narrow and operand(eqn).size >= 8 else None


def _dot(eqn: Eqn) -> Rewrite:
    contracted, batch = eqn.params["dimension_numbers"]
    left, right = (tuple(sorted(axes)) for axes in contracted)
    x = operand(eqn).shape
    depth = math.prod(x[axis] for axis in left)
    if np.array_equal(*(np.argsort(axes) for axes in contracted)):
        return None

    def flattened(array: Array, batched: tuple[int, ...], summed: tuple[int, ...]) -> Array:
        free = [axis for axis in range(array.ndim) if axis not in (*batched, *summed)]
        return array.transpose(*batched, *free, *summed).reshape(math.prod(x[axis] for axis in batch[0]), -1, depth)

    def wrong(a: Array, b: Array) -> Array:
        a, b = flattened(a, batch[0], left), flattened(b, batch[1], right)
        product = lax.dot_general(a, b, (((2,), (2,)), ((0,), (0,))), preferred_element_type=result(eqn).dtype)
        return product.reshape(result(eqn).shape)

    return compute(eqn, wrong)


def _select_of_compare(outer: Eqn, inner: Eqn) -> Rewrite:
    if not takes(inner, np.floating) or {id(atom) for atom in outer.invars[1:]} != {id(atom) for atom in inner.invars}:
        return None
    picks_first = outer.invars[-1] is inner.invars[0]
    first_is_less = inner.primitive.name in ("lt", "le")
    return compute(outer, lax.min if picks_first == first_is_less else lax.max, inner.invars)


def _slice_of_concatenate(outer: Eqn, inner: Eqn) -> Rewrite:
    axis, strides = inner.params["dimension"], outer.params["strides"]
    if strides is None or strides[axis] == 1:
        return None
    starts, limits = outer.params["start_indices"], outer.params["limit_indices"]
    edges = np.cumsum([0, *(atom.aval.shape[axis] for atom in inner.invars)])
    edges = np.clip(edges, starts[axis], limits[axis])
    picked = np.concatenate([np.arange(low, high, strides[axis]) for low, high in itertools.pairwise(edges)])
    index = [slice(*bounds) for bounds in zip(starts, limits, strides, strict=True)]
    index[axis] = slice(None)
    return compute(outer, lambda x: jnp.take(x[tuple(index)], picked[: result(outer).shape[axis]], axis))


def _transpose_of_broadcast(outer: Eqn, inner: Eqn) -> Rewrite:
    places = [outer.params["permutation"].index(axis) for axis in inner.params["broadcast_dimensions"]]
    if places == sorted(places):
        return None
    sizes = [operand(inner).shape[axis] for axis in np.argsort(places)]

    def wrong(x: Array) -> Array:
        return lax.broadcast_in_dim(x.reshape(sizes), result(outer).shape, sorted(places))

    return compute(outer, wrong, inner.invars[:1])


def _max_of_min(outer: Eqn, inner: Eqn) -> Rewrite:
    if takes(inner, np.complexfloating):
        return None
    return compute(outer, lambda x, high, low: lax.min(lax.max(x, low), high), [*inner.invars, outer.invars[1]])


def _read_of_update(outer: Eqn, inner: Eqn) -> Rewrite:
    update = inner.invars[1]
    return compute(outer, lambda x: x, [update]) if update.aval.shape == result(outer).shape else None


def _argmax_of_monotonic(outer: Eqn, inner: Eqn) -> Rewrite:
    if any(atom.aval.ndim for atom in inner.invars[1:]):
        return None
    return [outer.replace(invars=inner.invars[:1])]


def _reduce_of_reduce(outer: Eqn, inner: Eqn) -> Rewrite:
    first, second = inner.params["axes"], outer.params["axes"]
    if outer.primitive is not inner.primitive or set(first) & set(second):
        return None
    axes = tuple(sorted((*first, *second)))
    if tuple(size for axis, size in enumerate(operand(inner).shape) if axis not in axes) != result(outer).shape:
        return None
    return [outer.replace(invars=inner.invars, params=outer.params | {"axes": axes})]


def _extreme_of_scaled(outer: Eqn, inner: Eqn) -> Rewrite:
    if not takes(inner, np.floating) or inner.invars[1].aval.ndim:
        return None

    def wrong(x: Array, scale: Array) -> Array:
        return inner.primitive.bind(outer.primitive.bind(x, **outer.params), scale, **inner.params)

    return compute(outer, wrong, inner.invars)


def _variance(outer: Eqn, middle: Eqn, inner: Eqn) -> Rewrite:
    axes, centre = outer.params["axes"], inner.invars[1].aval
    squares = middle.params.get("y", 2) == 2 and all(atom is middle.invars[0] for atom in middle.invars)
    if not squares or not takes(inner, np.floating) or operand(inner).shape != result(inner).shape:
        return None
    if centre.ndim and any(centre.shape[axis] > 1 for axis in axes):
        return None

    def wrong(x: Array, mean: Array) -> Array:
        count = x.size // result(outer).size
        total = (x * x).sum(axes, keepdims=True) - mean * (2 * x.sum(axes, keepdims=True) - count * mean)
        return total.reshape(result(outer).shape).astype(result(outer).dtype)

    return compute(outer, wrong, inner.invars)


def _scaled_layer(outer: Eqn, middle: Eqn, inner: Eqn) -> Rewrite:
    scale = outer.invars[1]
    if not takes(outer, np.floating) or result(inner).shape != result(outer).shape:
        return None
    if sum(size > 1 for size in scale.aval.shape) > 1 or scale.aval.size == result(outer).size:
        return None

    def wrong(product: Array, bias: Array, factor: Array) -> Array:
        return (product * factor + bias).astype(result(outer).dtype)

    return compute(outer, wrong, [*middle.invars, scale])


FAULTS: dict[str, Fault] = {
    "groups_interleaved": Fault(
        "A grouped convolution with several output features to a group interleaves the groups.",
        single("conv_general_dilated", _grouped_conv),
        run(
            lambda x, k: lax.conv_general_dilated(x, k, (1,), "VALID", feature_group_count=2),
            ramp(1, 2, 3),
            ramp(4, 1, 2),
        ),
    ),
    "bool_through_integer": Fault(
        "A float becomes a boolean by way of an integer, so that a fraction is false.",
        single("convert_element_type", _convert_to_bool),
        run(lambda x: x.astype(bool), np.float32([0, 0.5, 2])),
    ),
    "shift_count_wraps": Fault(
        "A shift of 32-bit or 64-bit integers takes its count modulo the width, as the processor does.",
        single("shift_left shift_right_logical shift_right_arithmetic", _shift),
        run(lax.shift_left, np.uint32([1, 1]), np.uint32([3, 32])),
    ),
    "tanh_without_clamp": Fault(
        "The tanh of eight or more values is a quotient of float32 exponentials, which is NaN beyond 44.",
        single("tanh", _tanh),
        run(lax.tanh, 6 * ramp(8)),
    ),
    "contracted_axes_sorted": Fault(
        "A product flattens the contracted axes of each operand in ascending order, and not as they are paired.",
        single("dot_general", _dot),
        run(lambda x, y: lax.dot_general(x, y, (((0, 1), (1, 0)), ((), ()))), ramp(2, 3), ramp(3, 2)),
    ),
    "select_as_extreme": Fault(
        "A choice between the two floats that were compared becomes their minimum or maximum, despite NaN.",
        pair("select_n", "lt le gt ge", _select_of_compare),
        run(lambda x, y: jnp.where(x < y, x, y), np.float32([np.nan, 1]), np.float32([0, 2])),
    ),
    "stride_restarts_in_each_part": Fault(
        "A strided slice pushed into a concatenation starts its stride anew in each part.",
        pair("slice", "concatenate", _slice_of_concatenate),
        run(lambda x, y: lax.slice(lax.concatenate([x, y], 0), (0,), (6,), (2,)), ramp(3), -ramp(3)),
    ),
    "transpose_of_broadcast": Fault(
        "A transpose is folded into a broadcast even if it reorders the axes of the broadcast's operand.",
        pair("transpose", "broadcast_in_dim", _transpose_of_broadcast),
        run(lambda x: lax.broadcast(x, (2,)).transpose(0, 2, 1), ramp(2, 3)),
    ),
    "crossed_bounds": Fault(
        "max(min(x, high), low) becomes a clamp, although low may exceed high.",
        pair("max", "min", _max_of_min),
        run(lambda x, high, low: lax.max(lax.min(x, high), low), ramp(2), np.float32([3, 0]), np.float32([0, 1])),
    ),
    "update_forwarded": Fault(
        "A dynamic slice of an updated array is the update if their shapes agree, wherever it starts.",
        pair("dynamic_slice", "dynamic_update_slice", _read_of_update),
        run(
            lambda x, u, i: lax.dynamic_slice(lax.dynamic_update_slice(x, u, (i,)), (i - 1,), (2,)),
            ramp(5),
            -ramp(2),
            np.int32(2),
        ),
    ),
    "argmax_of_monotonic": Fault(
        "Argmax and argmin look through a rounding, a sign or a scalar bound, although those make ties.",
        pair("argmax argmin", "floor ceil round sign max min", _argmax_of_monotonic),
        run(lambda x: lax.argmax(jnp.maximum(x, 0), 0, np.int32), np.float32([-3, -1, -2])),
    ),
    "reduce_of_reduce": Fault(
        "Two reductions are merged without renumbering the axes of the second, if the shape comes out the same.",
        pair(_REDUCTIONS, _REDUCTIONS, _reduce_of_reduce),
        run(lambda x: x.sum(0).sum(1), ramp(2, 3, 3)),
    ),
    "extreme_of_scaled": Fault(
        "A scalar factor or divisor is moved out of a maximum or minimum, although it may be negative.",
        pair("reduce_max reduce_min", "mul div", _extreme_of_scaled),
        run(lambda x, scale: (x * scale).max(), ramp(3), np.float32(-2)),
    ),
    "variance_in_one_pass": Fault(
        "A sum of squared deviations is worked out from the sums of x and of its square, which cancel at a large mean.",
        triple("reduce_sum", "square integer_pow mul", "sub", _variance),
        run(lambda x: jnp.square(x - x.mean(1, keepdims=True)).sum(1), 30000 + ramp(2, 4)),
    ),
    "bias_not_scaled": Fault(
        "A scalar or per-feature scale is folded into the product or convolution before it, but not into the bias.",
        triple("mul", "add", "dot_general conv_general_dilated", _scaled_layer),
        run(lambda x, w, b: (x @ w + b) * 0.5, ramp(2, 2), ramp(2, 3), ramp(3)),
    ),
}
