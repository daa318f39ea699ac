"""The geometry of the Arm Compute Library's depthwise layer: a `Conv` in other words, and a bias."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

from opsuite.errors import at_least, require
from opsuite.ops.base import Geometry, Options
from opsuite.ops.conv.geometry import Conv, channels_last
from opsuite.program.edits import SIZE
from opsuite.program.graph import Node, Program
from opsuite.program.records import changed
from opsuite.program.step import call, dtype_source
from opsuite.program.types import Input, Type
from opsuite.steps.arithmetic import Add
from opsuite.steps.moves import Broadcast, Reshape
from opsuite.steps.window import Window

_POINT = Window()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Depthwise(Geometry):
    """Output channel `c * multiplier + j` reads input channel `c`."""

    batch: int = dataclasses.field(default=1, metadata=SIZE)
    channels: int = dataclasses.field(default=1, metadata=SIZE)
    multiplier: int = 1
    x: Window = _POINT
    """Along the width: `low` is the left pad and `high` the right."""
    y: Window = _POINT
    """Along the height: `low` is the top pad and `high` the bottom."""
    rounding: Literal["FLOOR", "CEIL"] = "FLOOR"
    """Under CEIL a last window that overhangs the pads counts too, and reads zeros there."""
    bias: bool = False
    data_layout: Literal["NCHW", "NHWC"] = "NCHW"

    op = "depthwise"

    def __post_init__(self) -> None:
        at_least(1, batch=self.batch, channels=self.channels, multiplier=self.multiplier)
        for window in (self.x, self.y):
            at_least(1, size=window.size)
            at_least(0, low=window.low, high=window.high)
            require(not window.reversed, "a depthwise layer does not reverse its kernel")
            require(window.input_dilation == 1, "a depthwise layer does not dilate its input")
            require(window.output, f"a kernel that spans {window.extent} does not fit {window.padded} padded inputs")

    def overhang(self, window: Window) -> int:
        return (window.extent - window.padded) % window.stride if self.rounding == "CEIL" else 0

    @functools.cached_property
    def conv(self) -> Conv:
        """The layer without its bias."""
        return Conv(
            batch=self.batch,
            out_features=self.multiplier,
            feature_groups=self.channels,
            windows=tuple(dataclasses.replace(w, high=w.high + self.overhang(w)) for w in (self.y, self.x)),
            layout=channels_last(2) if self.data_layout == "NHWC" else None,
        )

    @property
    def fits_in_place(self) -> bool:
        """Whether the library lets the layer write over its input."""
        return self.multiplier == 1 and all(w == Window(size=w.size) for w in (self.x, self.y))

    def operands(self, options: Options) -> tuple[Input, ...]:
        require(not options.rhs_dtype, "the input and the weights of a depthwise layer have one dtype")
        x, _ = self.conv.operands(options)
        outputs = self.channels * self.multiplier
        kernel = (self.y.kernel, self.x.kernel)
        w = Input("w", x.type.with_shape((outputs, *kernel) if self.data_layout == "NCHW" else (*kernel, outputs)))
        bias = Input("bias", Type((outputs,), options.result_dtype or options.dtype))
        return (x, w, bias) if self.bias else (x, w)

    def lower(self, program: Program, operands: Sequence[Node], options: Options) -> Node:
        kernel = program.apply(Reshape(self.conv.rhs_shape), operands[1])
        result = self.conv.lower(program, (operands[0], kernel), options)
        if not self.bias:
            return result
        bias = program.apply(Broadcast(result.type.shape, (self.data_layout.index("C"),)), operands[2])
        return program.apply(Add(), result, bias)

    def arguments(self) -> dict[str, Any]:
        """The keywords of a whole `depthwise`."""
        x = self.x
        y = self.y
        return {
            "stride": (x.stride, y.stride),
            "pads": (x.low, x.high, y.low, y.high),
            "dilation": (x.kernel_dilation, y.kernel_dilation),
            "multiplier": self.multiplier,
            "rounding": self.rounding,
            "data_layout": self.data_layout,
        }

    def whole(self, operands: Sequence[str], options: Options) -> str:
        keywords = {name: repr(value) for name, value in self.arguments().items()}
        dtype = dtype_source(options.result_dtype or options.dtype)
        arguments = operands if self.bias else [*operands, None]
        return call("ops.depthwise", *arguments, **keywords, dtype=dtype)

    def describe(self) -> str:
        words = ["x".join(map(str, self.conv.lhs_shape)), self.data_layout, f"kernel={self.x.kernel}x{self.y.kernel}"]
        plain = Depthwise().arguments() | {"data_layout": self.data_layout}
        for name, value in self.arguments().items():
            if value != plain[name]:
                words.append(f"{name}={','.join(map(str, value)) if isinstance(value, tuple) else value}")
        if self.bias:
            words.append("bias")
        return " ".join(words)

    def roles(self) -> tuple[tuple[str, ...], ...]:
        names = {"N": "batch", "C": "feature", "H": "spatial0", "W": "spatial1"}
        image = tuple(names[letter] for letter in self.data_layout)
        if self.bias:
            return image, image[1:], ("feature",), image
        return image, image[1:], image

    def simpler(self, unit: int = 1) -> Iterator[Self]:
        yield from super().simpler(unit)
        for name, w in (("x", self.x), ("y", self.y)):
            # The kernel must fit, so that the input can often shrink only along with it.
            for window in changed(w, size=w.size - w.kernel_dilation, kernel=w.kernel - 1):
                yield from changed(self, **{name: window})
