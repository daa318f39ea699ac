"""`scaled_dot` as a step, with its NumPy reference."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from opsuite.errors import CaseError, require
from opsuite.program.dtypes import BF16, DTYPES, Format
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.linear import Algebra, Linear, as_float
from opsuite.program.places import coordinates_of, places_of
from opsuite.program.promises import Device, Promise, contraction_promise
from opsuite.program.sampling import Sampler
from opsuite.program.step import call, dtype_source, type_of
from opsuite.program.streams import Box, Factor, Stream, indices
from opsuite.program.types import Shape, Type
from opsuite.steps.dot import DotGeneral
from opsuite.steps.products import Labels, Matrices

_NO_DERIVATIVE = "scaled_dot has no derivative"


def repeated(scale: np.ndarray, shape: Shape) -> np.ndarray:
    """The scale of each element of an operand of this shape."""
    for axis, size in enumerate(shape):
        if scale.shape[axis] != size:
            scale = np.repeat(scale, size // scale.shape[axis], axis)
    return scale


@dataclasses.dataclass(frozen=True)
class ScaledDotGeneral(Linear):
    """A dot of two operands that are first multiplied by one scale for each block. The scales follow the operands.

    JAX defines it by a decomposition that multiplies operand and scale in bfloat16, so no more digits are promised.
    """

    dot: DotGeneral
    sides: tuple[int, ...]
    """The operand that each scale belongs to."""
    dtype: str
    algebra: Algebra = dataclasses.field(default="product", init=False)
    contracts = True

    def infer(self, *operands: Type) -> Type:
        require(len(operands) == 2 + len(self.sides), "it takes two operands and their scales")
        return self.dot.infer(*operands[:2]).with_dtype(self.dtype)

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        scaled = list(operands[:2])
        for side, scale in zip(self.sides, operands[2:]):
            scaled[side] = scaled[side] * repeated(scale, scaled[side].shape)
        return self.dot.evaluate(*scaled)

    def promise(self, node: Node, device: Device, sharded: bool, cotangent: Format | None = None) -> Promise:
        asked = device.default_precision or "default"
        formats = contraction_promise(node.type, node.operand_types[:2], asked, device, None, sharded)
        return dataclasses.replace(formats, operands=formats.operands.meet(BF16), split_digits=None)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        data = list(operands[:2])
        scales = operands[2:]
        for side, scale in zip(self.sides, scales):
            x = as_float(at, data[side])
            if not DTYPES[x.dtype].inexact:  # Once it is scaled, an integer too may overflow to an infinity.
                x = dataclasses.replace(x, dtype="float64")
            data[side] = _with_scaling_error(x, scale)
        # A kernel may multiply the two scales first.
        together = np.prod([scale.magnitude.max(initial=0) for scale in scales])
        return super().enclose(at, *data, *scales).opened(bool(together > BF16.largest))

    def sampled(self, sampler: Sampler, node: Node, places: np.ndarray) -> Node:
        data = node.operands[:2]
        matrices = Matrices.of(sampler, node, places, Labels(*self.dot.labels(*(x.type.rank for x in data))))
        wanted = matrices.lhs, matrices.rhs
        small = [sampler.at(x, each) for x, each in zip(data, wanted)]
        for side, scale in zip(self.sides, node.operands[2:]):
            shape = data[side].type.shape
            coordinates = coordinates_of(wanted[side], shape)
            blocks = [at // (size // count) for at, size, count in zip(coordinates, shape, scale.type.shape)]
            small.append(sampler.at(scale, np.broadcast_to(places_of(blocks, scale.type.shape), wanted[side].shape)))
        return sampler.picked(matrices.picks, sampler.apply(self.replace(dot=self.dot.of_matrices()), *small))

    def checksum(self, box: Box, weights: Sequence[Factor], *operands: Stream) -> int | None:
        scaled = list(operands[:2])
        for side, scale in zip(self.sides, operands[2:]):
            scaled[side] = _Scaled(scaled[side], scale)
        return self.dot.checksum(box, weights, *scaled)

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        raise CaseError(_NO_DERIVATIVE)

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        raise CaseError(_NO_DERIVATIVE)

    def cotangent(self, program: Program, node: Node, slot: int, cotangent: Node) -> Node | None:
        raise CaseError(_NO_DERIVATIVE)

    def work(self, result: Type, *operands: Type) -> int:
        return self.dot.work(result, *operands[:2])

    def call(self, *operands: str) -> str:
        return self.spelt(*operands, rank=type_of(operands[0]).rank)

    def spelt(self, *operands: str, rank: int) -> str:
        """Arguments that JAX would work out itself are left out."""
        batch = tuple(range(rank - 2))
        usual = rank > 1 and self.dot.dimension_numbers == (((rank - 1,), (rank - 2,)), (batch, batch))
        return call(
            "ops.scaled_dot",
            *operands[:2],
            **{("lhs_scale", "rhs_scale")[side]: scale for side, scale in zip(self.sides, operands[2:])},
            dimension_numbers=None if usual else self.dot.dimension_numbers,
            preferred_element_type=None if self.dtype == "bfloat16" else dtype_source(self.dtype),
        )


@dataclasses.dataclass(frozen=True)
class _Scaled:
    data: Stream
    scale: Stream

    @property
    def shape(self) -> Shape:
        return self.data.shape

    def read(self, box: Box) -> np.ndarray:
        blocks = [indices(span) // (size // count) for span, size, count in zip(box, self.shape, self.scale.shape)]
        scales = self.scale.read(tuple(range(each[0], each[-1] + 1) for each in blocks))
        for axis, each in enumerate(blocks):
            scales = scales.take(each - each[0], axis)
        return self.data.read(box) * scales


def _with_scaling_error(x: Enclosure, scale: Enclosure) -> Enclosure:
    """`x`, off by as much as rounding its product with the scale to bfloat16 would make it."""
    size = x.magnitude
    factor = repeated(scale.magnitude, x.value.shape)
    product = size * factor
    flushes = (product > 0) & (np.minimum(product, factor) < BF16.tiny)
    rounds = product.astype(DTYPES["bfloat16"].numpy) != product
    for part in (x, scale):
        if part.doubtful or part.summed is not None:
            rounds = rounds | repeated((part.radius > 0) | (part.magnitude != abs(part.value)), x.value.shape)
    if not (rounds.any() or flushes.any()):
        return x
    relative = np.where(product > BF16.largest, np.inf, np.where(flushes, 1.0, rounds * 2 * BF16.roundoff))
    return x.widened(relative * (size + x.radius))
