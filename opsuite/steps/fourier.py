"""The discrete Fourier transform."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from opsuite.errors import require
from opsuite.program.constant import full, literal
from opsuite.program.edits import LINKED
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.outside import INEXACT, Draft, Operation
from opsuite.program.promises import Device
from opsuite.program.step import Step, call, type_of
from opsuite.program.types import Type
from opsuite.steps.arithmetic import Conjugate, Multiply, Real
from opsuite.steps.moves import Broadcast, Pad

FORMS = ("fft", "ifft", "rfft", "irfft")
_COMPLEX = {"float32": "complex64", "float64": "complex128"}
_REAL = {complex: real for real, complex in _COMPLEX.items()}
# A stage of butterflies costs about 3.3 units in the last place (Higham, Accuracy and Stability of Numerical
# Algorithms, theorem 24.2), and Bluestein's method takes three transforms of up to four times the length.
_ULPS_OF_A_STAGE = 12


@dataclasses.dataclass(frozen=True)
class Fft(Step):
    """A Fourier transform along the last axes, or its inverse. Of real data it keeps half of the last axis."""

    axes: int = 1
    """How many."""
    form: str = dataclasses.field(default="fft", metadata=LINKED)
    """`fft`, `ifft`, `rfft` or `irfft`."""
    odd: bool = False
    """Whether an `irfft` gives a last axis of odd length."""
    kind = "fft"
    weight = 2
    inverses = ("multiply", "real", "reverse")

    def infer(self, *operands: Type) -> Type:
        (x,) = operands
        require(self.form in FORMS, f"form={self.form!r:.40} is no transform")
        require(0 < self.axes <= min(x.rank, 3) and all(self._lengths(x.shape)), "it takes one to three full axes")
        require(x.dtype in (_COMPLEX if self.form == "rfft" else _REAL), f"{self.form} does not take {x.dtype}")
        length = self._lengths(x.shape)[-1]
        if self.form == "rfft":
            return Type((*x.shape[:-1], length // 2 + 1), _COMPLEX[x.dtype])
        return Type((*x.shape[:-1], length), _REAL[x.dtype]) if self.form == "irfft" else x

    def _lengths(self, shape: Sequence[int]) -> tuple[int, ...]:
        last = max(0, 2 * shape[-1] - 2 + self.odd) if self.form == "irfft" else shape[-1]
        return (*shape[-self.axes : -1], last)

    @property
    def _axes(self) -> tuple[int, ...]:
        return tuple(range(-self.axes, 0))

    def _transformed(self, x: np.ndarray) -> np.ndarray:
        return getattr(np.fft, f"{self.form}n")(x, self._lengths(x.shape), self._axes)

    def leeway(self, x: np.ndarray, value: np.ndarray, device: Device) -> np.ndarray:
        """How far the part of an `irfft`'s operand that no real signal has may move the result.

        JAX follows NumPy, which ignores that part, and so does a CPU. cuFFT and rocFFT promise nothing of it.
        """
        if self.form != "irfft" or (device.runs_on_cpu and not device.surveys):
            return np.zeros(())
        lengths = self._lengths(x.shape)
        unreal = abs(np.fft.rfftn(value, lengths, self._axes) - x)
        return 2 / math.prod(lengths) * unreal.sum(self._axes, keepdims=True)

    def _stages(self, shape: Sequence[int]) -> float:
        return math.log2(math.prod(self._lengths(shape))) + 2 * self.axes

    def on_points(self, result: Type, *operands: np.ndarray) -> np.ndarray | None:
        (x,) = operands
        value = self._transformed(x)
        return value if np.isfinite(value).all() else None

    def likely_roundoffs(self, operand: Type, value: np.ndarray) -> np.ndarray:
        """Each stage spreads its errors evenly, but those of a large element also reach its neighbours."""
        size = abs(value)
        largest = size.max(self._axes, keepdims=True)
        spread = largest * np.sqrt(np.mean((size / np.where(largest > 0, largest, 1)) ** 2, self._axes, keepdims=True))
        return np.broadcast_to(3 * math.sqrt(self._stages(operand.shape)) * spread + largest, value.shape)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        (x,) = operands
        value = self._transformed(x.value)
        scale = 1 / math.prod(self._lengths(x.value.shape)) if self.form.startswith("i") else 1
        inherited = x.radius + at.format.tiny
        if self.form == "irfft":
            scale *= 2
        sizes = (abs(x.value) + x.radius).sum(self._axes, keepdims=True)
        own = scale * sizes * at.ulps(_ULPS_OF_A_STAGE, 0) * self._stages(x.value.shape)
        if at.walk.dice:
            own = np.fmin(own, at.format.roundoff * self.likely_roundoffs(at.node.operands[0].type, value))
        own = own + self.leeway(x.value, value, at.walk.device)
        error = np.broadcast_to(own + scale * inherited.sum(self._axes, keepdims=True), value.shape)
        return at.approximate(value, error).opened(~np.isfinite(value) | ~(4 * sizes < at.format.largest))

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        return program.apply(self, tangent)

    def cotangent(self, program: Program, node: Node, slot: int, cotangent: Node) -> Node | None:
        """The matrix of a transform is symmetric."""
        type = node.operands[0].type
        if self.form == "rfft":
            rest = (0, type.shape[-1] - node.type.shape[-1], 0)
            zero = full(program, 0, cotangent.type.with_shape(()))
            padded = program.apply(Pad(((0, 0, 0),) * (type.rank - 1) + (rest,)), cotangent, zero)
            return program.apply(Real(), program.apply(Fft(self.axes), padded))
        if self.form == "irfft":
            lengths = self._lengths(type.shape)
            # An element of the half spectrum also stands for its mirror image, unless it is its own.
            counts = np.where(2 * np.arange(type.shape[-1]) % lengths[-1] == 0, 1, 2) / math.prod(lengths)
            weights = literal(program, counts, type.with_shape(counts.shape))
            spectrum = program.apply(Conjugate(), program.apply(Fft(self.axes, "rfft"), cotangent))
            return program.apply(Multiply(), spectrum, program.apply(Broadcast(type.shape, (type.rank - 1,)), weights))
        return program.apply(self, cotangent)

    def work(self, result: Type, *operands: Type) -> int:
        return result.size * math.prod(self._lengths(operands[0].shape)).bit_length()

    def call(self, *operands: str) -> str:
        return call("ops.fft", *operands, repr(self.form), self._lengths(type_of(operands[0]).shape))

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        lengths = op.attributes["fft_length"]
        form = op.attributes["fft_type"].lower()
        return program.apply(cls(len(lengths), form, form == "irfft" and lengths[-1] % 2 == 1), *op.operands)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(INEXACT, min_rank=1)
        choices = g.choices
        axes = min(x.type.rank, choices.weighted({1: 5, 2: 2, 3: 1}))
        if x.type.kind == "complex":
            return g.apply(cls(axes, choices.pick(("fft", "ifft"))), x)
        spectrum = g.apply(cls(axes, "rfft"), x)
        if choices.chance(50):
            return spectrum
        return g.apply(cls(axes, "irfft", x.type.shape[-1] % 2 == 1), spectrum)
