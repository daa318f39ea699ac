"""The geometry of `lax.scaled_dot`."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from opsuite.errors import CaseError, at_least, require
from opsuite.ops.base import Options
from opsuite.ops.dot.geometry import Dot
from opsuite.program import edits
from opsuite.program.dtypes import DTYPES, canonical
from opsuite.program.edits import DTYPE
from opsuite.program.graph import Node, Program
from opsuite.program.outside import REAL
from opsuite.program.records import changed
from opsuite.program.types import Input, Role, Shape, Type
from opsuite.steps.scaled import ScaledDotGeneral

SIDES = "lhs", "rhs"
RESULTS = "bfloat16", "float32"
SCALE_DTYPES = "float32", "bfloat16", "float8_e8m0fnu", "float8_e4m3fn", "float16", "float8_e5m2"
"""Those in use, plainest first."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScaledDot(Dot):
    """A `Dot` whose operands have one rank, and may each have a scale for every block of its contracted axes."""

    lhs_scale: str | None = dataclasses.field(default=None, metadata=DTYPE)
    """The dtype of the left operand's scales, if it has any."""
    lhs_block: int = 2
    """How many elements of the last of `contracting` share a scale. Of the others, as many of those as divide them."""
    rhs_scale: str | None = dataclasses.field(default=None, metadata=DTYPE)
    rhs_block: int = 2

    op = "scaled_dot"

    def __post_init__(self) -> None:
        super().__post_init__()
        at_least(2, contracting=self.contracting, lhs_block=self.lhs_block, rhs_block=self.rhs_block)
        require(len(self.lhs_free) == len(self.rhs_free), "both operands must have as many free axes")
        for name in SIDES:
            dtype = getattr(self, f"{name}_scale")
            block = getattr(self, f"{name}_block")
            if dtype:
                object.__setattr__(self, f"{name}_scale", dtype := canonical(dtype))
                require(DTYPES[dtype].kind == "float", f"{name}_scale={dtype!r} must be a float")
                divides = not any(size % block for size in self.contracting[-1:])
                require(divides, f"{name}_block={block} must divide the last of contracting={self.contracting}")
            if not (dtype and self.contracting):
                object.__setattr__(self, f"{name}_block", 2)

    @property
    def sides(self) -> tuple[int, ...]:
        """The operands that have scales."""
        return tuple(side for side, dtype in enumerate((self.lhs_scale, self.rhs_scale)) if dtype)

    @property
    def blocks(self) -> tuple[int, ...]:
        return tuple((self.lhs_block, self.rhs_block)[side] for side in self.sides)

    def _scale_shape(self, side: int, block: int) -> Shape:
        def count(size: int) -> int:
            return size // common if (common := math.gcd(size, block)) > 1 else 1

        sizes = zip(self._axes(side), self._shape(self._axes(side)))
        return tuple(count(size) if group == "contracting" else size for (group, _), size in sizes)

    def operands(self, options: Options) -> tuple[Input, ...]:
        require(options.result_dtype in (None, *RESULTS), f"a scaled dot gives {' or '.join(RESULTS)}")
        for dtype in map(DTYPES.__getitem__, options.operand_dtypes):
            require(dtype.kind in REAL and not dtype.is_exponent, f"a scaled dot does not take {dtype.name}")
        shapes = (self.lhs_shape, self.rhs_shape)
        scales = (self.lhs_scale, self.rhs_scale)
        types = map(Type, shapes, options.operand_dtypes)
        inputs = [Input(name, type, serves="quantised") for name, type in zip("ab", types)]
        for side, block in zip(self.sides, self.blocks):
            type = Type(self._scale_shape(side, block), str(scales[side]))
            inputs.append(Input(f"{'ab'[side]}_scale", type, role=Role("scale")))
        return tuple(inputs)

    def scaled_step(self, options: Options) -> ScaledDotGeneral:
        # A case cannot name a result that is its operands' dtype.
        dtype = options.result_dtype or ("float32" if options.dtype == "float32" else "bfloat16")
        return ScaledDotGeneral(self.step(Options()), self.sides, dtype)

    def lower(self, program: Program, operands: Sequence[Node], options: Options) -> Node:
        return program.apply(self.scaled_step(options), *operands)

    def for_target(self, operands: Sequence[str], options: Options) -> None:
        return None

    def describe(self) -> str:
        dtypes = self.lhs_scale, self.rhs_scale
        scales = (
            f"{SIDES[i]}_scale={DTYPES[str(dtypes[i])].short}/{block}" for i, block in zip(self.sides, self.blocks)
        )
        return " ".join([super().describe(), *scales])

    def roles(self) -> tuple[tuple[str, ...], ...]:
        *operands, out = super().roles()
        return (*operands, *(operands[side] for side in self.sides), out)

    def _with_contracting(self, contracting: Shape) -> Self:
        """With blocks that divide it."""
        last = (2, *contracting)[-1]
        lhs, rhs = (
            block if block > 1 else last for block in (math.gcd(last, b) for b in (self.lhs_block, self.rhs_block))
        )
        return dataclasses.replace(self, contracting=contracting, lhs_block=lhs, rhs_block=rhs)

    def resized(self, resize: Callable[[int], int]) -> Self:
        free = {name: tuple(map(resize, getattr(self, name))) for name in ("batch", "lhs_free", "rhs_free")}
        fitted = self._with_contracting(tuple(max(2, resize(size)) for size in self.contracting))
        return dataclasses.replace(fitted, **free)  # type: ignore[arg-type]

    def simpler(self, unit: int = 1) -> Iterator[Self]:
        for name in SIDES:
            for other in (None, *_plainer_scales(getattr(self, f"{name}_scale"))):
                yield from changed(self, **{f"{name}_scale": other})
        for left, right in ((i, j) for i in range(len(self.lhs_free)) for j in range(len(self.rhs_free))):
            yield from self._without(("lhs_free", left), ("rhs_free", right))
        if self.contracting:
            for size in edits.smaller(self.contracting[-1], 2, math.lcm(*self.blocks)):
                with contextlib.suppress(CaseError):
                    yield self._with_contracting((*self.contracting[:-1], size))
        yield from super().simpler(unit)

    def further(self) -> Iterator[Self]:
        for name in SIDES:
            for dtype in SCALE_DTYPES[:4]:
                yield from changed(self, **{f"{name}_scale": dtype})
        if self.contracting:
            for factor in (2, 3):
                yield from changed(self, contracting=(*self.contracting[:-1], factor * self.contracting[-1]))
        yield from super().further()

    def doors(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        return {}

    def mistakes(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        step = self.scaled_step(options)
        rank = len(self.lhs_shape)
        found = {}
        if self.sides:
            *others, scale = operands
            found["scale_rank"] = step.spelt(*others, f"{scale}[None]", rank=rank)
            for axis in self.dimension_numbers[0][self.sides[-1]][-1:]:
                found["more_scales_than_elements"] = step.spelt(
                    *others, f"jnp.repeat({scale}, {2 * self.blocks[-1]}, {axis})", rank=rank
                )
        if self.contracting:
            doubled = f"jnp.repeat({operands[1]}, 2, {self.dimension_numbers[0][1][0]})"
            found["contracting_mismatch"] = step.spelt(operands[0], doubled, *operands[2:], rank=rank)
        return found


def _plainer_scales(dtype: str | None) -> tuple[str, ...]:
    if not dtype:
        return ()
    if dtype in SCALE_DTYPES:
        return SCALE_DTYPES[: SCALE_DTYPES.index(dtype)]
    return SCALE_DTYPES
