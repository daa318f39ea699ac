"""The steps of an image filter. Each is evaluated by the Arm Compute Library's definition, as (plane, y, x)."""

import abc
import dataclasses
from typing import Literal

import numpy as np

from opsuite.program.dtypes import wrap
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.linear import Move
from opsuite.program.step import Step, call, dtype_source
from opsuite.program.types import Type

RANGES = {"uint8": (0, 255), "int16": (-32768, 32767)}
STORED = 8
"""The pixels that a vectorised kernel writes in one step."""
LOADED = 16
"""The pixels of each row that it reads for them, starting one border before the first."""

# Sums pass 2**24, so float32 convolves with each pair of a coefficient's bits apart. Those sums stay below
# 2**16, where even the error of an FFT or Winograd convolution rounds away.
_SHIFTS = "np.arange(0, 16, 2, np.int32)[:, None, None]"
_MASKS = "np.int32([3] * 7 + [-1])[:, None, None]"
_SUMS = {
    "int32": "ops.conv_general_dilated({x}[:, None], {w}[None, None], (1, 1), 'VALID')[:, 0]",
    "float32": f"""jnp.sum(jnp.round(ops.conv_general_dilated(
        {{x}}[:, None].astype(jnp.float32),
        ({{w}} >> {_SHIFTS} & {_MASKS})[:, None].astype(jnp.float32),
        (1, 1), 'VALID', precision='highest',
    )).astype(jnp.int32) << {_SHIFTS}, 1, jnp.int32)""",
    "rows": "sum({x}[:, i:][:, : max(0, {x}.shape[1] - len({w}) + 1)] * {w}[i] for i in range(len({w})))",
}


class Exact(Step):
    """A step on integers that are known exactly."""

    @abc.abstractmethod
    def evaluate(self, *operands: np.ndarray) -> np.ndarray: ...

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        value = np.asarray(self.evaluate(*(x.value for x in operands)))
        result = Enclosure(wrap(value, at.dtype), at.dtype)
        at.walk.wraps |= not np.array_equal(result.value, value)
        return result.opened(any(x.doubtful for x in operands))

    def is_trivially_zero(self, *zeros: bool) -> bool:
        return any(zeros)


@dataclasses.dataclass(frozen=True)
class Border(Exact):
    rows: int
    columns: int
    border: str
    constant: int

    def infer(self, *operands: Type) -> Type:
        planes, height, width = operands[0].shape
        return operands[0].with_shape((planes, height + 2 * self.rows, width + 2 * self.columns))

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        _, height, width = operands[0].shape
        y = np.arange(-self.rows, height + self.rows)[:, None]
        x = np.arange(-self.columns, width + self.columns)
        nearest = operands[0][:, y.clip(0, height - 1), x.clip(0, width - 1)]
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        return nearest if self.border == "REPLICATE" else np.where(inside, nearest, self.constant)

    def call(self, *operands: str) -> str:
        widths = (0, 0), (self.rows, self.rows), (self.columns, self.columns)
        if self.border == "REPLICATE":
            return call("jnp.pad", *operands, widths, "'edge'")
        return call("jnp.pad", *operands, widths, constant_values=f"np.uint8({self.constant})")


@dataclasses.dataclass(frozen=True)
class Sums(Exact):
    """An int32 image under int32 coefficients. `float32` needs bytes under int16, and `rows` a single column."""

    method: Literal["int32", "float32", "rows"]

    def infer(self, *operands: Type) -> Type:
        (planes, *sizes) = operands[0].shape
        taps = operands[1].shape
        return operands[0].with_shape((planes, *(max(0, size - n + 1) for size, n in zip(sizes, taps))))

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        image, coefficients = operands
        rows, columns = (max(0, size - taps + 1) for size, taps in zip(image.shape[1:], coefficients.shape))
        total = np.zeros((len(image), rows, columns), np.int64)
        for (i, j), coefficient in np.ndenumerate(coefficients):
            total += coefficient * image[:, i : i + rows, j : j + columns]
        return total

    def work(self, result: Type, *operands: Type) -> int:
        return result.size * operands[1].size

    def call(self, *operands: str) -> str:
        return _SUMS[self.method].format(x=operands[0], w=operands[1])


@dataclasses.dataclass(frozen=True)
class Scale(Exact):
    """Takes the sums and the coefficients. It divides toward zero, and saturates."""

    scale: int
    dtype: str

    def infer(self, *operands: Type) -> Type:
        return Type(operands[0].shape, self.dtype)

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        total, coefficients = operands
        divisor = self.scale or max(1, abs(int(coefficients.sum())))
        return (np.sign(total) * (abs(total) // divisor)).clip(*RANGES[self.dtype])

    def call(self, *operands: str) -> str:
        total, coefficients = operands
        own = f"jnp.maximum(jnp.abs(jnp.sum({coefficients}, dtype=jnp.int32)), 1)"
        quotient = call("lax.div", total, f"np.int32({self.scale})" if self.scale else own)
        return f"{call('jnp.clip', quotient, *RANGES[self.dtype])}.astype({dtype_source(self.dtype)})"


@dataclasses.dataclass(frozen=True)
class Loads(Move):
    """What each of `steps` steps of a vectorised kernel reads, as (plane, y, step, pixel)."""

    steps: int

    def infer(self, *operands: Type) -> Type:
        return operands[0].with_shape((*operands[0].shape[:2], self.steps, LOADED))

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0][:, :, np.arange(self.steps)[:, None] * STORED + np.arange(LOADED)]

    def call(self, *operands: str) -> str:
        return f"{operands[0]}[:, :, np.arange({self.steps})[:, None] * {STORED} + np.arange({LOADED})]"
