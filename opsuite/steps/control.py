"""Loops and branches."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from opsuite.errors import require
from opsuite.program.block import Block
from opsuite.program.constant import full
from opsuite.program.edits import LINKED
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Endless, Site
from opsuite.program.graph import Node, Program
from opsuite.program.outside import Draft, Operation
from opsuite.program.refitting import refitted_block
from opsuite.program.step import Composite, Step, call, listed, type_of
from opsuite.program.types import Role, Type
from opsuite.steps.arithmetic import Add
from opsuite.steps.comparisons import Compare, Select
from opsuite.steps.moves import stacked, unstacked

_MAX_TURNS = 10_000
# About a second. A kernel's sizes are drawn with no knowledge of the loops in its reference.
_MOST_FOR_A_KERNEL = 25_000_000
_MAX_SCAN = 64
_COUNTER = Type((), "int32")


@dataclasses.dataclass(frozen=True)
class While(Step):
    """Runs its body on its operands for as long as its condition holds of them."""

    condition: Block = dataclasses.field(metadata=LINKED)
    body: Block = dataclasses.field(metadata=LINKED)
    kind = "while"
    weight = 3

    def infer(self, *operands: Type) -> tuple[Type, ...]:
        agree = self.condition.input_types == self.body.input_types == self.body.result_types == list(operands)
        require(agree and self.condition.result_types == [Type((), "bool")], "its bodies must agree with its operands")
        return operands

    @property
    def _tested(self) -> list[int]:
        """The operands that the condition reads."""
        needed = self.condition.program.needed()
        return [slot for slot, node in enumerate(self.condition.program.arguments) if node in needed]

    def enclose(self, at: Site, *operands: Enclosure) -> Sequence[Enclosure]:
        state = list(operands)
        tested = self._tested
        for _ in range(_MAX_TURNS):
            (goes_on,) = at.run(self.condition.program, *state)
            if not (goes_on.value or goes_on.doubtful):
                return state
            before = state
            state = at.run(self.body.program, *state)
            if goes_on.doubtful or all(np.array_equal(before[slot].value, state[slot].value) for slot in tested):
                break
            if at.liberties and at.surveyor.cost > _MOST_FOR_A_KERNEL:
                break
            if at.liberties:  # Or each count would call that of the turn before.
                state = [dataclasses.replace(x, count=None) for x in state]
        raise Endless

    def role(self, slot: int, *operands: Type) -> Role | None:
        return Role("index", 5, strict=True) if slot in self._tested and not operands[slot].shape else None

    def bodies(self) -> tuple[Block, ...]:
        return self.condition, self.body

    def work(self, result: Type, *operands: Type) -> int:
        return 4 * self.body.program.work // len(operands)

    def call(self, *operands: str) -> str:
        condition, body, *state = operands
        return call("lax.while_loop", f"lambda s: {condition}(*s)[0]", f"lambda s: {body}(*s)", listed(state))

    def fitted(self, old: Sequence[Type], new: Sequence[Type]) -> Step:
        return While(refitted_block(self.condition, new), refitted_block(self.body, new))

    @classmethod
    def read(cls, op: Operation, program: Program) -> Sequence[Node]:
        (condition, body) = op.regions
        count = len(op.operands)
        body = dataclasses.replace(body, results=(*body.results, *(x.name for x in body.inputs[count:])))
        return program.apply(cls(condition, body), *op.operands, *op.captured).results[:count]

    @classmethod
    def draw(cls, g: Draft) -> Sequence[Node]:
        """A counter runs up to a limit, and the body may use it."""
        x = g.operand()
        choices = g.choices
        state = [x, *(g.like(x.type) for _ in range(choices.integer(0, 1)))]
        limit = (
            g.index((), 5, "int32", plain=True)
            if choices.chance(50)
            else full(g.program, choices.weighted({1: 2, 2: 2, 3: 2, 4: 2, 0: 1}), _COUNTER)
        )
        types = [node.type for node in state]
        inner = g.block([_COUNTER, *types], types)
        condition = Program()
        body = Program()
        condition.outputs = [
            condition.apply(Compare("lt"), *[condition.fresh(t) for t in (_COUNTER, _COUNTER, *types)][:2])
        ]
        counter, end, *values = (body.fresh(type) for type in (_COUNTER, _COUNTER, *types))
        body.outputs = [
            body.apply(Add(), counter, full(body, 1, _COUNTER)),
            end,
            *body.call(inner.program, counter, *values),
        ]
        return g.apply(cls(Block.of(condition), Block.of(body)), full(g.program, 0, _COUNTER), limit, *state).results[
            2:
        ]


@dataclasses.dataclass(frozen=True)
class Scan(Composite):
    """Runs its body on a carry and each slice of its second operand. Gives the last carry, and the second results."""

    body: Block = dataclasses.field(metadata=LINKED)
    reverse: bool = False
    unroll: int = 1
    kind = "scan"
    reads = ()
    weight = 4

    def infer(self, *operands: Type) -> tuple[Type, ...]:
        (carry, sliced) = operands
        (next_carry, piece) = self.body.result_types
        require(0 < sliced.shape[0] <= _MAX_SCAN and self.unroll > 0, f"it takes 1 to {_MAX_SCAN} slices")
        agree = self.body.input_types == [carry, sliced.without(0)] and next_carry == carry
        require(agree, "its body must agree with its operands")
        return carry, piece.with_new_axis(0, sliced.shape[0])

    def expand(self, program: Program, *operands: Node) -> Sequence[Node]:
        (carry, sliced) = operands
        pieces = []
        direction = -1 if self.reverse else 1
        for index in range(sliced.type.shape[0])[::direction]:
            carry, piece = program.call(self.body.program, carry, unstacked(program, sliced, 0, index))
            pieces.append(piece)
        return carry, stacked(program, pieces[::direction], 0)

    def bodies(self) -> tuple[Block, ...]:
        return (self.body,)

    def call(self, *operands: str) -> str:
        return call(
            "lax.scan", *operands, reverse=self.reverse or None, unroll=self.unroll if self.unroll > 1 else None
        )

    def fitted(self, old: Sequence[Type], new: Sequence[Type]) -> Step:
        return self.replace(body=refitted_block(self.body, [new[0], new[1].without(0)]))

    @classmethod
    def draw(cls, g: Draft) -> Sequence[Node]:
        x = g.operand()
        choices = g.choices
        if x.type.rank and x.type.shape[0] <= 8 and choices.chance(50):
            carry = g.like(x.type.without(0))
            sliced = x
        else:
            carry = x
            sliced = g.like(x.type.with_new_axis(0, choices.integer(1, 4)))
        body = g.block([carry.type, carry.type], [carry.type, None])
        step = cls(body, choices.chance(25), choices.weighted({1: 5, 2: 1}))
        return g.apply(step, carry, sliced).results


@dataclasses.dataclass(frozen=True)
class Switch(Composite):
    """Runs the branch that its first operand names, on its other operands. The index is clamped."""

    branches: tuple[Block, ...] = dataclasses.field(metadata=LINKED)
    kind = "case"
    reads = ("stablehlo.case", "stablehlo.if")
    weight = 3

    def infer(self, *operands: Type) -> tuple[Type, ...]:
        (index, *rest) = operands
        results = self.branches[0].result_types
        require(index == _COUNTER or (index == Type((), "bool") and len(self.branches) == 2), "it needs an index")
        agree = all((branch.input_types, branch.result_types) == (rest, results) for branch in self.branches)
        require(agree, "its branches must agree with its operands")
        return tuple(results)

    def expand(self, program: Program, *operands: Node) -> Sequence[Node]:
        index, *rest = operands
        results = program.call(self.branches[-1].program, *rest)
        for number, branch in enumerate(self.branches[:-1]):
            taken = program.apply(Compare("eq" if number else "le"), index, full(program, number, index.type))
            pairs = zip(program.call(branch.program, *rest), results)
            results = [program.apply(Select(), taken, own, other) for own, other in pairs]
        return results

    def role(self, slot: int, *operands: Type) -> Role | None:
        return None if slot else Role("index", len(self.branches))

    def bodies(self) -> tuple[Block, ...]:
        return self.branches

    def call(self, *operands: str) -> str:
        count = len(self.branches)
        branches = operands[:count]
        (index, *rest) = operands[count:]
        if type_of(index).dtype == "bool":
            return call("lax.cond", index, *branches[::-1], *rest)
        return call("lax.switch", index, listed(branches), *rest)

    def fitted(self, old: Sequence[Type], new: Sequence[Type]) -> Step:
        return Switch(tuple(refitted_block(branch, new[1:]) for branch in self.branches))

    @classmethod
    def read(cls, op: Operation, program: Program) -> Sequence[Node]:
        (index,) = op.operands
        if op.name == "stablehlo.if":
            return program.apply(cls(tuple(op.regions[::-1])), index, *op.captured).results
        negative = program.apply(Compare("lt"), index, full(program, 0, _COUNTER))  # StableHLO then takes the last.
        index = program.apply(Select(), negative, full(program, len(op.regions), _COUNTER), index)
        return program.apply(cls(tuple(op.regions)), index, *op.captured).results

    @classmethod
    def draw(cls, g: Draft) -> Sequence[Node]:
        x = g.operand()
        choices = g.choices
        operands = [x, *(g.like(x.type) for _ in range(choices.integer(0, 1)))]
        count = choices.weighted({2: 4, 3: 1})
        index = g.like(Type((), "bool")) if count == 2 and choices.chance(50) else g.index((), count, "int32")
        types = [node.type for node in operands]
        first = g.block(types, [x.type if choices.chance(70) else None])
        branches = first, *(g.block(types, first.result_types) for _ in range(1, count))
        return g.apply(cls(branches), index, *operands).results


@dataclasses.dataclass(frozen=True)
class Discard(Step):
    """Its first operand. The second is computed too, and nothing uses it."""

    kind = "discard"
    reads = ()
    weight = 1

    def infer(self, *operands: Type) -> Type:
        kept, _ = operands
        return kept

    @property
    def computes(self) -> bool:
        return False

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        return operands[0]

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        return None if slot else tangent

    def cotangent(self, program: Program, node: Node, slot: int, cotangent: Node) -> Node | None:
        return None if slot else cotangent

    def call(self, *operands: str) -> str:
        return operands[0]

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand()
        return g.apply(cls(), x, While.draw(g)[0] if g.choices.chance(50) else g.like(x.type))
