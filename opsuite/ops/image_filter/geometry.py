"""The geometry of the Arm Compute Library's image convolution."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Self

from opsuite.errors import at_least, require
from opsuite.ops.base import Geometry, Options
from opsuite.ops.image_filter.steps import LOADED, RANGES, STORED, Border, Loads, Scale, Sums
from opsuite.program.edits import SIZE
from opsuite.program.graph import Node, Program
from opsuite.program.records import changed
from opsuite.program.step import call, dtype_source
from opsuite.program.types import Input, Type
from opsuite.steps.arithmetic import Multiply
from opsuite.steps.conversions import Convert
from opsuite.steps.moves import Broadcast, Concatenate, Reshape, Transpose, sliced

FILTER_SIZES = (3, 5, 7, 9)
# The width of the poison around a buffer's padding.
_GUARD = 1


class Region(NamedTuple):
    top: int
    left: int
    height: int
    width: int


class Margins(NamedTuple):
    top: int
    right: int
    bottom: int
    left: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class ImageFilter(Geometry):
    """saturate(trunc(sum / scale)) on each plane of a uint8 image. The result is the valid region.

    The case's `dtype` is uint8, and its `result_dtype` None or int16.
    """

    planes: int = dataclasses.field(default=1, metadata=SIZE)
    height: int = dataclasses.field(default=1, metadata=SIZE)
    width: int = dataclasses.field(default=1, metadata=SIZE)
    filter_height: int = 3
    filter_width: int = 3
    separable: bool = False
    """The filter is the outer product of an int8 column and row, and runs as two passes."""
    small_coefficients: bool = False
    """Coefficients are int8, not int16, so that fewer results saturate."""
    scale: int = 1
    """0 stands for the size of the coefficients' sum, or 1 where that is 0."""
    border: Literal["CONSTANT", "REPLICATE", "UNDEFINED"] = "CONSTANT"
    constant: int = 0
    vectorised: bool = False
    """Runs 8 pixels a step, from a buffer with just the padding that this needs and poison around that."""
    arithmetic: Literal["int32", "float32"] = "int32"
    """What the convolution runs in. GPUs have none in int32; float32 takes each coefficient in pieces."""

    op = "image_filter"

    def __post_init__(self) -> None:
        at_least(1, planes=self.planes, height=self.height, width=self.width)
        for name, size in (("filter_height", self.filter_height), ("filter_width", self.filter_width)):
            require(size in FILTER_SIZES, f"{name}={size} must be one of {FILTER_SIZES}")
        square = self.filter_height == self.filter_width
        require(square or not self.separable, "a separable filter is square")
        require(square or self.scale, "only a square filter takes a scale of 0")
        require(0 <= self.scale < 2**31, f"scale={self.scale} must be from 0 to 2**31 - 1")
        require(0 <= self.constant <= 255, f"constant={self.constant} must be from 0 to 255")
        if self.border != "CONSTANT":
            object.__setattr__(self, "constant", 0)
        if self.separable:
            object.__setattr__(self, "small_coefficients", True)

    @property
    def reach(self) -> tuple[int, int]:
        """The rows and columns from the filter's centre to its edge."""
        return self.filter_height // 2, self.filter_width // 2

    @property
    def valid_region(self) -> Region:
        """Where the result is defined."""
        rows, columns = self.reach if self.border == "UNDEFINED" else (0, 0)
        return Region(rows, columns, max(0, self.height - 2 * rows), max(0, self.width - 2 * columns))

    @property
    def source_padding(self) -> Margins:
        rows, columns = self.reach
        right = self._overrun(LOADED - columns)
        return Margins(0, right, 0, 0) if self.border == "UNDEFINED" else Margins(rows, right, rows, columns)

    @property
    def destination_padding(self) -> Margins:
        return Margins(0, self._overrun(STORED), 0, 0)

    def _overrun(self, touched: int) -> int:
        """How far past a row the last step reaches, when it touches so many pixels from its first result on."""
        skipped = self.valid_region.left
        steps = -(-(self.width - 2 * skipped) // STORED)
        return max(0, skipped + (steps - 1) * STORED + touched - self.width)

    @property
    def padded_region(self) -> Region:
        """The part of a vectorised filter's buffer that it may read."""
        top, right, bottom, left = self.source_padding
        return Region(_GUARD, _GUARD, top + self.height + bottom, left + self.width + right)

    @property
    def origin(self) -> tuple[int, int]:
        """Where the image starts in its buffer."""
        return (_GUARD + self.source_padding.top, _GUARD + self.source_padding.left) if self.vectorised else (0, 0)

    def operands(self, options: Options) -> tuple[Input, ...]:
        fits = options.dtype == "uint8" and not options.rhs_dtype and (options.result_dtype or "uint8") in RANGES
        require(fits, "an image filter takes uint8 and gives uint8 or int16")
        image = Input("image", Type((self.planes, self.height, self.width), "uint8"))
        if self.vectorised:
            _, _, rows, columns = self.padded_region
            height = rows + 2 * _GUARD
            width = columns + 2 * _GUARD
            live = (self.planes, height * width), (rows, width), (columns, 1)
            image = Input("image", Type((self.planes, height, width), "uint8"), live, _GUARD * width + _GUARD)
        if self.separable:
            return image, *(Input(name, Type((self.filter_width,), "int8")) for name in ("column", "row"))
        dtype = "int8" if self.small_coefficients else "int16"
        return image, Input("w", Type((self.filter_height, self.filter_width), dtype))

    def lower(self, program: Program, operands: Sequence[Node], options: Options) -> Node:
        return _lower(self, program, operands, options.result_dtype or "uint8")

    def whole(self, operands: Sequence[str], options: Options) -> str:
        coefficients = [f"{name}.astype(jnp.int16)" for name in operands[1:]]
        result = call(
            "ops.image_filter",
            operands[0],
            call("jnp.outer", *coefficients) if self.separable else coefficients[0],
            origin=self.origin,
            size=(self.height, self.width),
            scale=self.scale,
            border=repr(self.border),
            constant=self.constant,
            dtype=dtype_source(options.result_dtype or "uint8"),
        )
        top, left, height, width = self.valid_region
        return f"{result}[:, {top}:{top + height}, {left}:{left + width}]" if self.border == "UNDEFINED" else result

    def describe(self) -> str:
        words = [f"{self.planes}x{self.height}x{self.width}", f"filter={self.filter_height}x{self.filter_width}"]
        words.append(f"{self.border}({self.constant})" if self.constant > 0 else self.border)
        if self.scale != 1:
            words.append(f"scale={self.scale}")
        if self.separable:
            words.append("separable")
        elif self.small_coefficients:
            words.append("small_coefficients")
        if self.vectorised:
            words.append("vectorised")
        if self.arithmetic == "float32":
            words.append("in float32")
        return " ".join(words)

    def roles(self) -> tuple[tuple[str, ...], ...]:
        image = "batch", "spatial0", "spatial1"
        return image, *((image[1:2], image[2:]) if self.separable else (image[1:],)), image

    def simpler(self, unit: int = 1) -> Iterator[Self]:
        for size in FILTER_SIZES:
            if size < min(self.filter_height, self.filter_width):
                yield from changed(self, filter_height=size, filter_width=size)
        yield from super().simpler(unit)


def _lower(f: ImageFilter, program: Program, operands: Sequence[Node], dtype: str) -> Node:
    source = _vectors(f, program, operands[0]) if f.vectorised else _bordered(f, program, operands[0])
    total, *coefficients = (program.apply(Convert("int32"), node) for node in (source, *operands[1:]))
    if f.separable:
        column, row = coefficients
        total = program.apply(Sums(f.arithmetic), total, program.apply(Reshape((1, f.filter_width)), row))
        # After the first pass the pixels are no longer bytes, and float32 could not sum them.
        second = Sums("int32" if f.arithmetic == "int32" else "rows")
        total = program.apply(second, total, program.apply(Reshape((f.filter_height, 1)), column))
        if not f.scale:
            shape = f.filter_height, f.filter_width
            factors = [program.apply(Broadcast(shape, (axis,)), node) for axis, node in enumerate(coefficients)]
            coefficients = [program.apply(Multiply(), *factors)]
    else:
        total = program.apply(Sums(f.arithmetic), total, *coefficients)
    result = program.apply(Scale(f.scale, dtype), total, coefficients[0])
    return _stored(f, program, result) if f.vectorised else result


def _bordered(f: ImageFilter, program: Program, image: Node) -> Node:
    return image if f.border == "UNDEFINED" else program.apply(Border(*f.reach, f.border, f.constant), image)


def _cut(program: Program, node: Node, region: Region) -> Node:
    rows = sliced(program, node, 1, region.top, region.top + region.height)
    return sliced(program, rows, 2, region.left, region.left + region.width)


def _steps(f: ImageFilter) -> int:
    return -(-f.valid_region.width // STORED)


def _vectors(f: ImageFilter, program: Program, buffer: Node) -> Node:
    """Fills the border into the padding, and gives the loads of each step as a plane of their own."""
    padded = _cut(program, buffer, f.padded_region)
    if f.border != "UNDEFINED":
        filled = _bordered(f, program, _cut(program, buffer, Region(*f.origin, f.height, f.width)))
        rest = sliced(program, padded, 2, filled.type.shape[2], padded.type.shape[2])
        padded = program.apply(Concatenate(2), filled, rest)
    loads = program.apply(Transpose((0, 2, 1, 3)), program.apply(Loads(_steps(f)), padded))
    return program.apply(Reshape((f.planes * _steps(f), padded.type.shape[1], LOADED)), loads)


def _stored(f: ImageFilter, program: Program, vectors: Node) -> Node:
    """Lays the stores of each step side by side, and drops what fell into the destination's padding."""
    valid = f.valid_region
    stores = sliced(program, vectors, 2, 0, STORED)
    stores = program.apply(Reshape((f.planes, _steps(f), valid.height, STORED)), stores)
    rows = program.apply(Transpose((0, 2, 1, 3)), stores)
    rows = program.apply(Reshape((f.planes, valid.height, _steps(f) * STORED)), rows)
    return sliced(program, rows, 2, 0, valid.width)
