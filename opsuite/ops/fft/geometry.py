"""The geometry of `lax.fft`."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, Self

from opsuite.errors import at_least, require
from opsuite.ops.base import Geometry, Options
from opsuite.program.edits import LINKED, SIZE
from opsuite.program.graph import Node, Program
from opsuite.program.records import changed
from opsuite.program.step import call
from opsuite.program.types import Input, Role, Shape, Type
from opsuite.steps.fourier import FORMS, Fft


@dataclasses.dataclass(frozen=True, kw_only=True)
class Fourier(Geometry):
    """A transform along the last axes. The case's dtype is the operand's, which is real only for `rfft`."""

    form: Literal["fft", "ifft", "rfft", "irfft"] = dataclasses.field(default="fft", metadata=LINKED)
    batch: Shape = dataclasses.field(default=(), metadata=SIZE)
    lengths: Shape = dataclasses.field(default=(1,), metadata=SIZE)
    """Of the signal. The spectrum of a real one keeps only half of the last."""

    op = "fft"

    def __post_init__(self) -> None:
        require(self.form in FORMS, f"form={self.form!r:.40} must be one of {', '.join(FORMS)}")
        require(1 <= len(self.lengths) <= 3, f"lengths={self.lengths} must have one to three axes")
        at_least(0, batch=self.batch)
        at_least(1, lengths=self.lengths)

    @property
    def step(self) -> Fft:
        return Fft(len(self.lengths), self.form, self.form == "irfft" and self.lengths[-1] % 2 == 1)

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(range(len(self.batch), len(self.batch) + len(self.lengths)))

    def operands(self, options: Options) -> tuple[Input, ...]:
        require(not options.rhs_dtype and not options.result_dtype, "a transform has one dtype")
        x = Input("x", Type((*self.batch, *self.lengths), options.dtype), serves="signal")
        if self.form == "irfft":
            half = x.type.with_axis(self.axes[-1], self.lengths[-1] // 2 + 1)
            x = Input("x", half, role=Role("spectrum", self.lengths[-1], axes=self.axes))
        self.step.infer(x.type)
        return (x,)

    def lower(self, program: Program, operands: Sequence[Node], options: Options) -> Node:
        return program.apply(self.step, *operands)

    def has_rule(self, transform: str, axes: Mapping[int, int], options: Options) -> bool:
        """A tangent is no spectrum of real data, so little is promised of its inverse."""
        return transform != "jvp" or self.form != "irfft"

    def describe(self) -> str:
        batch = f" batch={'x'.join(map(str, self.batch))}" if self.batch else ""
        return f"{self.form} {'x'.join(map(str, self.lengths))}{batch}"

    def roles(self) -> tuple[tuple[str, ...], ...]:
        batch = (f"batch{axis}" for axis in range(len(self.batch)))
        return ((*batch, *(f"spatial{axis}" for axis in range(len(self.lengths)))),) * 2

    def simpler(self, unit: int = 1) -> Iterator[Self]:
        if self.form == "ifft":
            yield from changed(self, form="fft")
        yield from changed(self, batch=(*self.batch, self.lengths[0]), lengths=self.lengths[1:])
        yield from super().simpler(unit)

    def further(self) -> Iterator[Self]:
        yield from changed(self, batch=(2, *self.batch))
        yield from changed(self, lengths=(2, *self.lengths))
        yield from super().further()

    def doors(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        return {"numpy_fft": call(f"jnp.fft.{self.form}n", *operands, self.lengths, self.axes)}

    def mistakes(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        lengths = (1,) * (len(self.batch) + 1) + self.lengths
        return {"extra_length": call("ops.fft", *operands, repr(self.form), lengths)}
