"""One descriptor under one combination of options, as a case."""

import dataclasses
from collections.abc import Iterator

from opsuite.cases.context import Neighbour
from opsuite.errors import InputError
from opsuite.formats import convs
from opsuite.formats.base import BACKWARD_DATA, BACKWARD_WEIGHT, FORWARD, Entry, Note, ReadOptions
from opsuite.formats.onednn import tags
from opsuite.formats.onednn.arithmetic import Arithmetic, Types
from opsuite.formats.onednn.descriptors import ConvDescriptor, MatmulDescriptor
from opsuite.formats.rows import LeftOut, integer
from opsuite.ops.conv.geometry import spatial_letters
from opsuite.ops.dot.geometry import Dot

Settings = dict[str, str]

PASSES = {
    **dict.fromkeys(("FWD_B", "FWD_D", "FWD_I"), FORWARD),
    "BWD_D": BACKWARD_DATA,
    **dict.fromkeys(("BWD_W", "BWD_WB"), BACKWARD_WEIGHT),
}
_READ = {"dir", "dt", "cfg", "mb", "stag", "wtag", "dtag", "bia-dt", "bia-mask", "attr-post-ops"}
_HINTS = {"alg", "runtime-dims-masks", "attr-scratchpad", "attr-deterministic", "ctx-init", "ctx-exe"}
"""Options that choose among oneDNN's implementations and leave the result alone."""


def conv_entries(
    descriptor: ConvDescriptor, settings: Settings, types: Types, transposed: bool, options: ReadOptions
) -> Iterator[Entry]:
    if (stated := settings["dir"].upper()) not in PASSES:
        raise InputError(f"--dir={stated:.20} must be one of {', '.join(PASSES)}")
    layouts = [_conv_layout(descriptor, settings.get(f"{array}tag", ""), array == "w", options) for array in "swd"]
    plain = [_conv_layout(descriptor, "", array == "w", options) for array in "swd"]
    image, kernel, result = (str(layout or fallback) for layout, fallback in zip(layouts, plain))
    batch = integer("--mb", settings.get("mb", "0")) or descriptor.conv.batch
    conv = dataclasses.replace(descriptor.conv, batch=batch, layout=(image, kernel, result))
    arithmetic = Arithmetic(conv, types)
    if None in layouts:
        arithmetic.simplified.append("a blocked layout runs as a plain one")
    if transposed:
        arithmetic.neighbours[:0] = convs.flips(conv)
    bias_type = settings.get("bia-dt", "undef")
    biased = stated.endswith("B") or bias_type != "undef"
    if PASSES[stated] == FORWARD:
        if biased:
            arithmetic.add("a bias", conv.out_shape, {result.index("C")}, bias_type.replace("undef", ""))
        for post_op in _post_ops(settings):
            arithmetic.post_op(post_op, conv.out_shape, conv.specs[2], 1)
    elif _post_ops(settings):
        arithmetic.simplified.append("post-ops are dropped from a backward pass")
    if biased and PASSES[stated] == BACKWARD_WEIGHT:
        arithmetic.simplified.append(convs.NO_BIAS_GRADIENT.reason)
    varying = types[PASSES[stated] == BACKWARD_WEIGHT]
    yield arithmetic.case(descriptor.name, convs.gradient(PASSES[stated], varying, options))
    yield from _notes(arithmetic, settings)


def _conv_layout(descriptor: ConvDescriptor, tag: str, is_kernel: bool, options: ReadOptions) -> str | None:
    """One array's layout in XLA's letters, or None if it has none."""
    rank = len(descriptor.conv.windows)
    if tag in tags.OPEN:
        layout = convs.array_layout(convs.open_layout(options), rank)
        return convs.kernel_layout(layout) if is_kernel else layout
    letters = ("OI" if is_kernel else "NC") + spatial_letters(rank)
    if is_kernel and (descriptor.has_groups and sorted(tag) != sorted(letters.lower()) or "g" in tag):
        letters = f"G{letters}"
    if (order := tags.axis_order(tag, len(letters), letters.lower())) is None:
        return None
    layout = "".join(letters[axis] for axis in order)
    # XLA keeps the groups inside the output channels.
    fits = "GO" in layout or descriptor.conv.feature_groups == 1 or "G" not in layout
    return layout.replace("G", "") if fits else None


def matmul_entries(descriptor: MatmulDescriptor, settings: Settings, types: Types) -> Iterator[Entry]:
    if settings.get("encoding", "").strip(":") or "grouped" in settings:
        raise LeftOut("a sparse or grouped matmul")
    dst = descriptor.dst
    rank = len(descriptor.dst)
    plain = tuple(range(rank))
    given = [settings.get(f"{array}tag", "") for array in "swd"]
    orders = [plain if tag in tags.OPEN else tags.axis_order(tag, rank) for tag in given]
    left, right, result = (order or plain for order in orders)
    shapes = [(*dst[:-2], *shape[-2:]) for shape in (descriptor.src, descriptor.weights)]
    lhs, rhs = (tuple(shape[axis] for axis in order) for shape, order in zip(shapes, (left, right)))
    batch = tuple(map(left.index, plain[:-2])), tuple(map(right.index, plain[:-2]))
    dot = Dot.of(lhs, rhs, (((left.index(rank - 1),), (right.index(rank - 2),)), batch))
    arithmetic = Arithmetic(dot, types)
    if None in orders:
        arithmetic.simplified.append("a blocked layout runs as a plain one")
    for operand, (shape, order) in enumerate(((descriptor.src, left), (descriptor.weights, right))):
        stretched = [order.index(axis) for axis in plain[:-2] if shape[axis] != dst[axis]]
        arithmetic.neighbours += [Neighbour("broadcast", on=operand, axis=axis) for axis in sorted(stretched)[::-1]]
    if (bias_type := settings.get("bia-dt", "undef")) != "undef":
        mask = integer("--bia_mask", settings.get("bia-mask", "2"))
        arithmetic.add("a bias", dst, {axis for axis in plain if mask >> axis & 1}, bias_type)
    for post_op in _post_ops(settings):
        arithmetic.post_op(post_op, dst, plain, rank - 1)
    arithmetic.neighbours += _transposes(result)
    yield arithmetic.case(descriptor.name)
    yield from _notes(arithmetic, settings)


def _transposes(order: tuple[int, ...]) -> Iterator[Neighbour]:
    """Moves that put the result's axes in `order`, one axis at a time."""
    axes = sorted(order)
    for place, axis in enumerate(order):
        if (now := axes.index(axis)) != place:
            yield Neighbour("transpose", axis=now, amount=(place - now) % len(order))
            axes.insert(place, axes.pop(now))


def _post_ops(settings: Settings) -> list[str]:
    text = settings.get("attr-post-ops", "").strip("'\"").replace(";", "+")
    post_ops = [post_op for post_op in text.split("+") if post_op]
    if len(post_ops) > 32:
        raise InputError(f"oneDNN takes at most 32 post-ops, not {len(post_ops)}")
    return post_ops


def _notes(arithmetic: Arithmetic, settings: Settings) -> Iterator[Note]:
    ignored = [f"--{name:.40} is ignored" for name in settings if name not in _READ and name not in _HINTS]
    return (Note("simplified", reason) for reason in dict.fromkeys([*arithmetic.simplified, *ignored]))
