"""What benchdnn's options say of the arithmetic: the types, the bias and the post-ops."""

import re

from opsuite.cases.case import Case
from opsuite.cases.context import Context, Neighbour, Transform
from opsuite.errors import InputError
from opsuite.formats.rows import LeftOut
from opsuite.ops.base import Geometry
from opsuite.program.dtypes import DTYPES
from opsuite.program.types import Shape

Types = tuple[str, str, str]
"""Of source, weights and destination."""

_TYPES = {name: dtype.name for dtype in DTYPES.values() if (name := dtype.short)[:2] != "f8" and name[0] in "fbsu"}
_TYPES |= {"f8_e4m3": "float8_e4m3fn", "f8_e5m2": "float8_e5m2"}
_FACTORS = {amount / 2**low: (amount, low) for low in (2, 1, 0) for amount in range(1, 8)}
"""What a `scale` neighbour can multiply by, and its fields."""


def stated_types(settings: dict[str, str]) -> Types | None:
    if "dt" in settings:
        names = settings["dt"].lower().split(":")
    elif "cfg" in settings:
        names = re.findall(r"f8_e\dm\d|bf16|[fsu][0-9]+", settings["cfg"].lower())
    else:
        return None
    if len(names) not in (1, 3):
        raise InputError(f"{settings.get('dt') or settings['cfg']!r:.40} must name one type, or three")
    if unknown := [name for name in names if name not in _TYPES]:
        raise LeftOut(f"the type {unknown[0]:.20}")
    src, weights, dst = (_TYPES[name] for name in names * (3 // len(names)))
    return src, weights, dst


class Arithmetic:
    """The steps around one contraction, gathered in oneDNN's order, and what could not be said in steps."""

    def __init__(self, geometry: Geometry, types: Types):
        self.geometry = geometry
        self.neighbours = list[Neighbour]()
        self.simplified = list[str]()
        src, weights, self._dst = (DTYPES[name] for name in types)
        self._converts: list[Neighbour] = []
        self.dtype = src.name
        self._rhs_dtype = weights.name
        if src != weights and not (
            geometry.op == "dot" and src.inexact == weights.inexact and src.bits == weights.bits == 8
        ):
            # XLA multiplies operands of one type, so the narrower is widened first.
            floats = [dtype for dtype in (src, weights) if dtype.inexact]
            widest = max(floats, key=lambda dtype: dtype.bits, default=DTYPES["int32"])
            exact = widest.bits > min(src.bits, weights.bits) or not floats
            self.dtype = self._rhs_dtype = widest.name if exact else "float32"
            for operand, dtype in enumerate((src, weights)):
                if dtype.name != self.dtype:
                    self._converts.append(Neighbour("convert", on=operand, dtype=dtype.name))
        operands = DTYPES[self.dtype]
        if operands.integer:
            self._result = "int64" if operands.bits == 64 else "int32"
        elif self.dtype == self._rhs_dtype == self._dst.name or self._dst.bits > operands.bits and self._dst.inexact:
            self._result = self._dst.name
        else:
            self._result = "float32" if operands.bits < 32 else self.dtype
        self._current = self._result
        if operands.integer and self._dst.inexact:
            self._convert("float32")

    def _convert(self, dtype: str) -> None:
        if dtype != self._current:
            self.neighbours.append(Neighbour("convert", dtype=dtype))
            self._current = dtype

    def add(self, what: str, shape: Shape, axes: set[int], dtype: str = "") -> None:
        """Adds an input that is full-size along `axes` of the result, and broadcast along the others."""
        varying = {axis for axis, size in enumerate(shape) if size > 1}
        if len(axes & varying) > 1 and axes >= varying:
            self.neighbours.append(Neighbour("residual"))
        else:
            self.neighbours.append(Neighbour("bias", axis=max(axes & varying or axes, default=len(shape) - 1)))
            if len(axes & varying) > 1 or not axes:
                self.simplified.append(f"{what} over no axis or several runs along one")
        if dtype and _TYPES.get(dtype) != self._current:
            self.simplified.append(f"{what} has the result's type, not its own")

    def post_op(self, text: str, shape: Shape, logical: tuple[int, ...], channels: int) -> None:
        """`logical` says where each of oneDNN's axes lies in `shape`, and `channels` which of them `per_oc` means."""
        kind, *arguments = text.lower().removeprefix("eltwise_").removeprefix("binary_").split(":")
        numbers = [float(word) if re.fullmatch(r"-?\d+\.?\d*", word) else None for word in arguments]
        if kind == "relu":
            self.neighbours.append(Neighbour("relu"))
            dropped = numbers[:1] not in ([], [0]) or numbers[2:] not in ([], [1])
        elif kind == "sum":
            self.neighbours.append(Neighbour("residual"))
            dropped = numbers not in ([], [1], [1, 0])
        elif kind == "linear" and (factor := self._factor(numbers)):
            self.neighbours.append(Neighbour("scale", amount=factor[0], low=factor[1]))
            dropped = numbers[1:] not in ([], [0])
        elif kind == "add" and (mask := _mask(arguments[1:], channels)) is not None:
            axes = {axis for bit, axis in enumerate(logical) if mask >> bit & 1}
            self.add("an add post-op", shape, axes, "".join(arguments[:1]))
            dropped = False
        else:
            self.simplified.append(f"the post-op {kind:.20} is dropped")
            dropped = False
        if dropped:
            self.simplified.append(
                f"the post-op {kind} runs without its {'offset' if kind == 'linear' else 'parameters'}"
            )

    def _factor(self, numbers: list[float | None]) -> tuple[int, int] | None:
        factor = _FACTORS.get(numbers[0] or 0) if numbers else None
        return factor if factor and (not factor[1] or DTYPES[self._current].inexact) else None

    def case(self, label: str, transforms: tuple[Transform, ...] = ()) -> Case:
        if self._dst.inexact:
            self._convert(self._dst.name)
        elif self._dst.name != self._current:
            self.simplified.append(f"the result is not saturated to {self._dst.short}")
        context = Context(transforms=transforms, neighbours=(*self.neighbours, *self._converts))
        return Case(self.geometry, self.dtype, self._result, self._rhs_dtype, context, label=label)


def _mask(arguments: list[str], channels: int) -> int | None:
    """The axes along which a binary post-op's input varies, a bit for each."""
    policy = arguments[0] if arguments else "common"
    if match := re.fullmatch("per_dim_([0-9]+)", policy):
        return sum(1 << int(digit) for digit in set(match[1]))
    if re.fullmatch("[0-9]{1,5}", policy):
        return int(policy)
    return {"common": 0, "per_oc": 1 << channels, "per_tensor": -1}.get(policy)
