"""StableHLO's batch normalisation and its `map`. JAX lowers nothing to them, but other frameworks do."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import ClassVar, Literal

from opsuite.errors import require
from opsuite.program.block import Block
from opsuite.program.dtypes import DTYPES
from opsuite.program.edits import LINKED, axes_of
from opsuite.program.graph import Node, Program
from opsuite.program.outside import FLOATS, Draft, Operation
from opsuite.program.refitting import refitted_block
from opsuite.program.step import Composite, Step, type_of
from opsuite.program.types import Type
from opsuite.steps import raw
from opsuite.steps.comparisons import Abs
from opsuite.steps.moves import Broadcast, check_axes
from opsuite.steps.reductions import Reduce, on_elements
from opsuite.steps.terms import Term


@dataclasses.dataclass(frozen=True)
class BatchNorm(Composite):
    """Its first operand holds the data, and most others have one element for each feature."""

    axis: int = dataclasses.field(default=0, metadata=axes_of(0))
    epsilon: float = 0.0
    weight = 1
    has_rules = False
    others: ClassVar[Sequence[Literal["feature", "variance", "data"]]]
    """What each operand after the first is."""

    def features_of(self, operands: Sequence[Type], count: int) -> Type:
        """The type of the `count` operands after the first."""
        x, *others = operands
        check_axes([self.axis], x.rank)
        features = x.with_shape([x.shape[self.axis]])
        require(x.kind == "float" and x.size and others[:count] == [features] * count, "its operands must agree")
        return features

    def total(self, x: Term) -> Term:
        axes = tuple(axis for axis in range(x.node.type.rank) if axis != self.axis)
        return Term(x.program, x.program.apply(Reduce(axes), x.node))

    def mean(self, x: Term) -> Term:
        return self.total(x) / (x.node.type.size // x.node.type.shape[self.axis])

    def spread(self, features: Term, like: Term) -> Term:
        return Term(like.program, like.program.apply(Broadcast(like.node.type.shape, (self.axis,)), features.node))

    def normalised(self, x: Term, scale: Term, offset: Term, mean: Term, variance: Term) -> Node:
        """A backend may scale the data and the mean apart, so the bound must allow that."""
        factor = scale * (variance + self.epsilon)("rsqrt")
        return (x * self.spread(factor, x) + self.spread(offset - mean * factor, x)).node

    def call(self, *operands: str) -> str:
        attributes = {"epsilon": f"{self.epsilon:.9e} : f32", "feature_index": f"{self.axis} : i64"}
        return raw.operation(f"stablehlo.{self.kind}", operands, self.infer(*map(type_of, operands)), attributes)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Sequence[Node]:
        return program.apply(cls(op.attributes["feature_index"], op.attributes["epsilon"]), *op.operands).results

    @classmethod
    def draw(cls, g: Draft) -> Sequence[Node]:
        x = g.operand(FLOATS, min_rank=1)
        require(DTYPES[x.type.dtype].bits > 8, "its type cannot count the elements of a feature")
        step = cls(g.axis(x), g.choices.pick((2.0**-10, 1.0)))
        features = x.type.with_shape([x.type.shape[step.axis]])
        operands = [x]
        for other in cls.others:
            operand = g.like(x.type if other == "data" else features)
            operands.append(g.apply(Abs(), operand) if other == "variance" else operand)
        return g.apply(step, *operands).results


class BatchNormInference(BatchNorm):
    """Normalises each feature by a given mean and variance, and then scales and shifts it."""

    kind = "batch_norm_inference"
    others = ("feature", "feature", "feature", "variance")

    def infer(self, *operands: Type) -> Type:
        require(len(operands) == 5, "it takes 5 operands")
        self.features_of(operands, 4)
        return operands[0]

    def expand(self, program: Program, *operands: Node) -> Node:
        return self.normalised(*(Term(program, x) for x in operands))


class BatchNormTraining(BatchNorm):
    """The same by each feature's own mean and variance, which it gives too."""

    kind = "batch_norm_training"
    others = ("feature", "feature")

    def infer(self, *operands: Type) -> tuple[Type, ...]:
        require(len(operands) == 3, "it takes 3 operands")
        features = self.features_of(operands, 2)
        return operands[0], features, features

    def expand(self, program: Program, *operands: Node) -> Sequence[Node]:
        x, scale, offset = (Term(program, x) for x in operands)
        mean = self.mean(x)
        variance = self.mean(x * x) - mean * mean
        return self.normalised(x, scale, offset, mean, variance), mean.node, variance.node


class BatchNormGrad(BatchNorm):
    """The gradients of `batch_norm_training` for its data, its scale and its offset."""

    kind = "batch_norm_grad"
    others = ("feature", "feature", "variance", "data")

    def infer(self, *operands: Type) -> tuple[Type, ...]:
        require(len(operands) == 5 and operands[4] == operands[0], "its last operand must be like its first")
        features = self.features_of(operands, 3)
        return operands[0], features, features

    def expand(self, program: Program, *operands: Node) -> Sequence[Node]:
        x, scale, mean, variance, cotangent = (Term(program, x) for x in operands)
        spread = functools.partial(self.spread, like=x)
        count = x.node.type.size // x.node.type.shape[self.axis]
        centred = x - spread(mean)
        widened = variance + self.epsilon
        factor = widened("rsqrt")
        total = self.total(cotangent)
        moment = self.total(cotangent * centred)
        # In StableHLO's order, whose products may overflow before they are divided.
        rest = cotangent * count - spread(total) - spread(moment) * centred / spread(widened)
        return (rest * spread(scale * factor / count)).node, (moment * factor).node, total.node


@dataclasses.dataclass(frozen=True)
class Map(Composite):
    """Runs its body on the elements of its operands at each index."""

    body: Block = dataclasses.field(metadata=LINKED)
    kind = "map"
    weight = 1
    has_rules = False

    def infer(self, *operands: Type) -> Type:
        return on_elements(self.body, operands).result_types[0]

    def expand(self, program: Program, *operands: Node) -> Sequence[Node]:
        return program.call(on_elements(self.body, [x.type for x in operands]).program, *operands)

    def bodies(self) -> tuple[Block, ...]:
        return (self.body,)

    def fitted(self, old: Sequence[Type], new: Sequence[Type]) -> Step:
        return Map(refitted_block(self.body, [type.with_shape(()) for type in new]))

    def call(self, *operands: str) -> str:
        body, *arrays = operands
        result = self.infer(*map(type_of, arrays))
        return raw.operation(
            "stablehlo.map", arrays, result, {"dimensions": raw.array("i64", range(result.rank))}, body
        )

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        require(not op.captured, "its body uses outer values")
        return program.apply(cls(op.regions[0]), *op.operands)

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand()
        operands = [x, *(g.like(x.type) for _ in range(g.choices.integer(0, 1)))]
        return g.apply(cls(g.block([x.type.with_shape(())] * len(operands), [None])), *operands)
