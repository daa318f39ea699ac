"""The two descriptor syntaxes, such as `g2mb1ic8oc4_ih9oh5kh3sh2ph1n"demo"` and `3x10x30:1x30x16`."""

import dataclasses
import re

from opsuite.errors import InputError, at_least
from opsuite.formats import convs
from opsuite.formats.rows import integer
from opsuite.ops.conv.geometry import Conv
from opsuite.program.types import Shape
from opsuite.steps.window import Window

_PAIR = re.compile(r"(g|mb|ic|oc|[iokspd][dhw])([0-9]+)_?")
_DIMS = r"[0-9]+(?:x[0-9]+)+"
_MATMUL = re.compile(rf"({_DIMS}):({_DIMS})(?::({_DIMS}))?_?(?:n(.*))?")
_OLD_MATMUL = re.compile(r"((?:(?:mb|m|n|k)[0-9]+_?){3,4})(?:n(.*))?")


@dataclasses.dataclass(frozen=True)
class ConvDescriptor:
    conv: Conv
    has_groups: bool
    """Whether `g` is given, even as 1, which gives the weights an axis for it."""
    name: str


@dataclasses.dataclass(frozen=True)
class MatmulDescriptor:
    src: Shape
    weights: Shape
    dst: Shape
    name: str


def is_conv(text: str) -> bool:
    return bool(re.match(f"({_PAIR.pattern}){{2}}", text))


def is_matmul(text: str) -> bool:
    return bool(re.match("[0-9]+x[0-9x]*:", text) or _OLD_MATMUL.fullmatch(text))


def parse_conv(text: str, transposed: bool) -> ConvDescriptor:
    keys = {}
    position = 0
    while match := _PAIR.match(text, position):
        keys[match[1]] = integer(match[1], match[2])
        position = match.end()
    if not keys or text[position : position + 1] not in ("", "n"):
        raise InputError(f"{text!r:.80} is no descriptor: cannot read it from {text[position:]!r:.20}")
    groups = keys.get("g", 1)
    at_least(1, g=groups, ic=keys.get("ic", 0), oc=keys.get("oc", 0))
    conv = Conv(
        batch=keys.get("mb", 2),
        in_features=convs.per_group("ic", keys["ic"], groups),
        out_features=convs.per_group("oc", keys["oc"], groups),
        feature_groups=groups,
        windows=tuple(_window(keys, axis, transposed) for axis in _axes(keys)),
    )
    return ConvDescriptor(conv, "g" in keys, _name(text[position + 1 :]) or text)


def _axes(keys: dict[str, int]) -> str:
    """The axis whose keys each spatial axis takes: a lone `h` makes a square, and a lone `d` a cube."""
    used = "".join(a for a in "dhw" if any(keys.get(k + a) for k in "iokpd") or keys.get(f"s{a}", 1) != 1)
    if used in ("", "dh", "dw"):
        raise InputError(f"a descriptor needs the keys of w, h, hw, d or dhw, and has those of {used or 'no axis'}")
    return {"h": "hh", "d": "ddd"}.get(used, used)


def _window(keys: dict[str, int], axis: str, transposed: bool) -> Window:
    size = keys.get(f"i{axis}", 0)
    kernel = keys.get(f"k{axis}", 0)
    stride = keys.get(f"s{axis}", 1)
    at_least(1, **{f"i{axis}": size, f"k{axis}": kernel, f"s{axis}": stride})
    dilation = keys.get(f"d{axis}", 0) + 1
    extent = (kernel - 1) * dilation + 1
    output = keys.get(f"o{axis}")
    pad = keys.get(f"p{axis}")
    if not output:
        pad = pad or 0
        output = (size - 1) * stride + extent - 2 * pad if transposed else _div(size - extent + 2 * pad, stride) + 1
        if output < 1:
            raise InputError(f"the sizes leave no output: o{axis} comes to {output}")
    elif pad is None:
        small, large = (size, output) if transposed else (output, size)
        pad = _div((small - 1) * stride + extent - large, 2)
    return (convs.transposed_window if transposed else convs.window_giving)(output, size, kernel, stride, dilation, pad)


def _div(a: int, b: int) -> int:
    """Rounds toward zero, as C does."""
    return a // b if a >= 0 else -(-a // b)


def parse_matmul(text: str) -> MatmulDescriptor:
    if old := _OLD_MATMUL.fullmatch(text):
        keys = {key: integer(key, value) for key, value in re.findall("(mb|m|n|k)([0-9]+)", old[1])}
        if missing := {"m", "n", "k"} - keys.keys():
            raise InputError(f"{text!r:.80} lacks {min(missing)}")
        batch = (keys["mb"],) if keys.get("mb") else ()
        m = keys["m"]
        n = keys["n"]
        k = keys["k"]
        return MatmulDescriptor((*batch, m, k), (*batch, k, n), (*batch, m, n), _name(old[2] or "") or text)
    if not (match := _MATMUL.fullmatch(text)):
        raise InputError(f"{text!r:.80} is no matmul descriptor, which reads like 2x10x30:2x30x16")
    src, weights, stated = (tuple(integer("a size", n) for n in re.findall(r"\d+", match[i] or "")) for i in (1, 2, 3))
    if len(src) != len(weights) or src[-1] != weights[-2]:
        raise InputError(f"{text!r:.80}: the two shapes must have one rank and one K")
    pairs = list(zip(src[:-2], weights[:-2]))
    if any(a != b and 1 not in (a, b) for a, b in pairs):
        raise InputError(f"{text!r:.80}: batch sizes must be equal, or 1")
    dst = (*(b if a == 1 else a for a, b in pairs), src[-2], weights[-1])
    if stated and stated != dst:
        raise InputError(f"{text!r:.80}: the result is {'x'.join(map(str, dst))}")
    return MatmulDescriptor(src, weights, dst, _name(match[4] or "") or text)


def _name(text: str) -> str:
    """Without its quotes, and without a repeat count such as `*3`."""
    return re.sub(r"\*[0-9]+$", "", text.strip('"')).strip('"')
