"""`shard_map`, and the steps by which its shards talk. Both are defined by running every shard in turn."""

import abc
import dataclasses
import functools
from collections.abc import Sequence
from typing import ClassVar, Literal

from opsuite.errors import require
from opsuite.program.block import Block
from opsuite.program.constant import full
from opsuite.program.edits import LINKED, axes_of
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.outside import INTEGERS, NUMBERS, REAL, Draft, Operation
from opsuite.program.refitting import refitted_block
from opsuite.program.step import KINDS, Composite, Step, call, listed
from opsuite.program.types import Type
from opsuite.steps.combining import combiner_of
from opsuite.steps.comparisons import Compare, Select
from opsuite.steps.conversions import Convert
from opsuite.steps.indexing import Gather
from opsuite.steps.moves import Broadcast, Concatenate, Iota, check_axes, reshaped, sliced, spread_to
from opsuite.steps.pooling import SelectAndScatter
from opsuite.steps.reductions import Reduce
from opsuite.steps.terms import Term


@dataclasses.dataclass(frozen=True)
class Collective(Step):
    """It stands only in the body of a `shard_map`, which spans the mesh's first axis."""

    ways: int = dataclasses.field(metadata=LINKED)
    """How many shards there are."""
    reads: ClassVar[tuple[str, ...]] = ()
    between_shards = True

    @abc.abstractmethod
    def across(self, program: Program, shards: Sequence[Node], *others: Sequence[Node]) -> Sequence[Node]:
        """The result on each shard, given its first operand on each, and its others likewise."""

    @classmethod
    def of(cls, op: Operation, ways: int) -> "Collective":
        raise NotImplementedError

    @classmethod
    def exchanged(cls, op: Operation, program: Program, operands: Sequence[Sequence[Node]]) -> list[Sequence[Node]]:
        """Reads `op` within one group of devices. Each operand and result is there once for each device."""
        return [cls.of(op, len(shards)).across(program, shards) for shards in operands]

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        raise NotImplementedError("a collective has no value on one shard alone")

    def _part(self, program: Program, node: Node, axis: int, index: int) -> Node:
        size = node.type.shape[axis] // self.ways
        return sliced(program, node, axis, index * size, (index + 1) * size)

    def _cut(self, x: Type, axis: int) -> Type:
        check_axes([axis], x.rank)
        require(x.shape[axis] % self.ways == 0, f"{self.ways} shards do not divide axis {axis} of {x}")
        return x.with_axis(axis, x.shape[axis] // self.ways)


@dataclasses.dataclass(frozen=True)
class AllReduce(Collective):
    """On every shard, the sum, maximum or minimum over all."""

    combiner: Literal["add", "maximum", "minimum"] = "add"
    kind = "all_reduce"
    weight = 5

    def infer(self, *operands: Type) -> Type:
        (x,) = operands
        require(x.kind in (NUMBERS if self.combiner == "add" else REAL), f"it does not take {x.dtype}")
        return x

    def across(self, program: Program, shards: Sequence[Node], *others: Sequence[Node]) -> Sequence[Node]:
        return [functools.reduce(lambda a, b: program.apply(KINDS[self.combiner](), a, b), shards)] * self.ways

    def call(self, *operands: str) -> str:
        return call("lax.psum" if self.combiner == "add" else f"lax.p{self.combiner[:3]}", *operands, "'i'")

    @classmethod
    def of(cls, op: Operation, ways: int) -> Collective:
        return cls(ways, combiner_of(op.regions[0]))  # type: ignore[arg-type]

    @classmethod
    def draw(cls, g: Draft) -> Node:
        return g.apply(cls(g.mesh[0], g.choices.weighted({"add": 4, "maximum": 1, "minimum": 1})), g.operand(REAL))


@dataclasses.dataclass(frozen=True)
class AllGather(Collective):
    """On every shard, all shards end to end."""

    axis: int = dataclasses.field(metadata=axes_of(0))
    kind = "all_gather"
    weight = 4
    inverses = ("reduce_scatter", "dynamic_slice")

    def infer(self, *operands: Type) -> Type:
        return Concatenate(self.axis).infer(*operands * self.ways)

    def across(self, program: Program, shards: Sequence[Node], *others: Sequence[Node]) -> Sequence[Node]:
        return [program.apply(Concatenate(self.axis), *shards)] * self.ways

    def call(self, *operands: str) -> str:
        return call("lax.all_gather", *operands, "'i'", axis=self.axis, tiled=True)

    @classmethod
    def of(cls, op: Operation, ways: int) -> Collective:
        return cls(ways, op.attributes["all_gather_dim"])

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(min_rank=1)
        return g.apply(cls(g.mesh[0], g.axis(x)), x)


@dataclasses.dataclass(frozen=True)
class ReduceScatter(Collective):
    """On each shard, its part of the sum over all."""

    axis: int = dataclasses.field(metadata=axes_of(0))
    kind = "reduce_scatter"
    weight = 4
    inverses = ("all_gather",)

    def infer(self, *operands: Type) -> Type:
        return self._cut(AllReduce(self.ways).infer(*operands), self.axis)

    def across(self, program: Program, shards: Sequence[Node], *others: Sequence[Node]) -> Sequence[Node]:
        total = AllReduce(self.ways).across(program, shards)[0]
        return [self._part(program, total, self.axis, index) for index in range(self.ways)]

    def call(self, *operands: str) -> str:
        return call("lax.psum_scatter", *operands, "'i'", scatter_dimension=self.axis, tiled=True)

    @classmethod
    def of(cls, op: Operation, ways: int) -> Collective:
        require(combiner_of(op.regions[0]) == "add", "it does not sum")
        return cls(ways, op.attributes["scatter_dimension"])

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(REAL, min_rank=1)
        return g.apply(cls(g.mesh[0], g.axis(x)), x)


@dataclasses.dataclass(frozen=True)
class AllToAll(Collective):
    """Each shard sends one part to each, and joins those that it gets."""

    split: int = dataclasses.field(metadata=axes_of(0))
    join: int = dataclasses.field(metadata=axes_of(0))
    kind = "all_to_all"
    reads = ("stablehlo.all_to_all", "mhlo.all_to_all")
    weight = 4

    def infer(self, *operands: Type) -> Type:
        (x,) = operands
        return Concatenate(self.join).infer(*[self._cut(x, self.split)] * self.ways)

    def across(self, program: Program, shards: Sequence[Node], *others: Sequence[Node]) -> Sequence[Node]:
        parts = ([self._part(program, shard, self.split, index) for shard in shards] for index in range(self.ways))
        return [program.apply(Concatenate(self.join), *received) for received in parts]

    def call(self, *operands: str) -> str:
        return call("lax.all_to_all", *operands, "'i'", self.split, self.join, tiled=True)

    @classmethod
    def of(cls, op: Operation, ways: int) -> Collective:
        return cls(ways, op.attributes["split_dimension"], op.attributes["concat_dimension"])

    @classmethod
    def exchanged(cls, op: Operation, program: Program, operands: Sequence[Sequence[Node]]) -> list[Sequence[Node]]:
        if "split_dimension" in op.attributes:
            return super().exchanged(op, program, operands)
        return list(zip(*operands))  # XLA's own form has one operand for each destination.

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(min_rank=1)
        return g.apply(cls(g.mesh[0], g.axis(x), g.axis(x)), x)


@dataclasses.dataclass(frozen=True)
class Permute(Collective):
    """Sends each source's value to its destination. A shard that gets none has zeros."""

    pairs: tuple[tuple[int, int], ...] = ()
    kind = "collective_permute"
    weight = 4

    def infer(self, *operands: Type) -> Type:
        for ends in zip(*self.pairs):
            check_axes(ends, self.ways)
        (x,) = operands
        return x

    def across(self, program: Program, shards: Sequence[Node], *others: Sequence[Node]) -> Sequence[Node]:
        sent = {destination: shards[source] for source, destination in self.pairs}
        return [sent.get(index) or full(program, 0, shards[0].type) for index in range(self.ways)]

    def call(self, *operands: str) -> str:
        return call("lax.ppermute", *operands, "'i'", list(self.pairs))

    @classmethod
    def of(cls, op: Operation, ways: int) -> Collective:
        return cls(ways, tuple(map(tuple, op.attributes["source_target_pairs"])))

    @classmethod
    def draw(cls, g: Draft) -> Node:
        ways = g.mesh[0]
        choices = g.choices
        destinations = choices.shuffled(range(ways)) if choices.chance(40) else [*range(1, ways), 0]
        return g.apply(cls(ways, tuple(enumerate(destinations))[choices.chance(30) :]), g.operand(NUMBERS))


class CollectiveBroadcast(Collective):
    """On every shard, the value of the first in its group."""

    kind = "collective_broadcast"
    why_undrawn = "JAX lowers it only for a GPU."

    def infer(self, *operands: Type) -> Type:
        (x,) = operands
        return x

    def across(self, program: Program, shards: Sequence[Node], *others: Sequence[Node]) -> Sequence[Node]:
        return [shards[0]] * self.ways

    def call(self, *operands: str) -> str:
        return call("lax.pbroadcast", *operands, "'i'", 0)

    @classmethod
    def of(cls, op: Operation, ways: int) -> Collective:
        return cls(ways)


class RaggedAllToAll(Collective):
    """Each shard sends runs of rows, which overwrite rows of the receiver's second operand.

    Its other operands say of each run where it starts, how long it is, where it lands, and how long the receiver
    expects it to be.
    """

    kind = "ragged_all_to_all"
    reads = ("ragged_all_to_all",)
    why_undrawn = "Its offsets and sizes must agree between the shards, and XLA cannot run it on a CPU."

    def infer(self, *operands: Type) -> Type:
        x, output, *tables = operands
        require(x.size and x.without(0) == output.without(0), "its rows must be alike")
        fits = all(table.kind in INTEGERS and table.shape == (tables[0].size,) for table in tables)
        require(fits and len(tables) == 4, "it takes four vectors of integers")
        self._cut(tables[0], 0)
        return output

    def across(self, program: Program, shards: Sequence[Node], *others: Sequence[Node]) -> Sequence[Node]:
        outputs, *tables = others
        *sent, expected = ([program.apply(Convert("int32"), x) for x in table] for table in tables)
        received = [AllToAll(self.ways, 0, 0).across(program, table) for table in sent]
        rows = program.apply(Concatenate(0), *shards)
        return [self._written(program, rows, *own) for own in zip(outputs, *received, expected)]

    def _written(self, program: Program, rows: Node, output: Node, *tables: Node) -> Node:
        """On one shard, given the rows of all. Runs that overlap, stick out or disagree leave the result open."""
        _, sizes, _, expected = tables
        shape = (output.type.shape[0], sizes.type.size)
        length = rows.type.shape[0] // self.ways

        def is_within(x: Term, end: Term | int) -> Term:
            return x(Compare("ge"), 0)("and", x(Compare("lt"), end))

        start, size, target = (Term(program, x)(Broadcast(shape, (1,))) for x in tables[:3])
        row, run = (Term(program, program.apply(Iota(shape, axis))) for axis in (0, 1))
        source = start + row - target
        lands = is_within(row - target, size)("and", is_within(source, length))(Convert("int32"))
        sender = run / (shape[1] // self.ways)
        places = (lands * (sender * length + source))(Reduce((1,)))
        writers = lands(Reduce((1,)))
        landed = lands(Reduce((0,)))
        overlaps = writers("maximum", 1) - 1
        mistakes = overlaps(Concatenate(0), landed - Term(program, sizes), landed - Term(program, expected))
        is_valid = mistakes(Compare("eq"), 0)(Reduce((0,), combiner="and"))
        kept = Term(program, program.apply(Iota(shape[:1]))) + rows.type.shape[0]
        places = writers(Compare("gt"), 0)(Select(), places, kept)
        places = is_valid(Select(), places, Term(program, full(program, -1, places.node.type)))
        gather = Gather(
            indexed=(0,),
            collapsed=(0,),
            window_axes=tuple(range(1, rows.type.rank)),
            sizes=(1, *rows.type.shape[1:]),
            mode="promise_in_bounds",
        )
        both = program.apply(Concatenate(0), rows, output)
        return program.apply(gather, both, reshaped(program, places.node, (shape[0], 1)))

    def call(self, *operands: str) -> str:
        return call("lax.ragged_all_to_all", *operands, axis_name="'i'")

    @classmethod
    def exchanged(cls, op: Operation, program: Program, operands: Sequence[Sequence[Node]]) -> list[Sequence[Node]]:
        step = cls(len(operands[0]))
        step.infer(*(x.type for x in op.operands))
        return [step.across(program, *operands)]


@dataclasses.dataclass(frozen=True)
class AxisIndex(Collective):
    """The number of the shard."""

    kind = "partition_id"
    reads = ()
    weight = 2

    def infer(self, *operands: Type) -> Type:
        require(not operands, "it has no operand")
        return Type((), "int32")

    def across(self, program: Program, shards: Sequence[Node], *others: Sequence[Node]) -> Sequence[Node]:
        return [full(program, index, self.infer()) for index in range(self.ways)]

    def call(self, *operands: str) -> str:
        return "lax.axis_index('i')"

    @classmethod
    def draw(cls, g: Draft) -> Node:
        x = g.operand(REAL)
        number = g.apply(Convert(x.type.dtype), g.apply(cls(g.mesh[0])))
        return g.apply(KINDS["add"](), x, spread_to(g.program, number, x.type.shape))


@dataclasses.dataclass(frozen=True)
class ShardMap(Composite):
    """Runs its body on each shard of its operands, and joins the shards' results."""

    body: Block = dataclasses.field(metadata=LINKED)
    ways: int = dataclasses.field(metadata=LINKED)
    splits: tuple[int | None, ...] = dataclasses.field(metadata=LINKED)
    """The axis along which each operand is cut. With None, every shard gets all of it."""
    joins: tuple[int, ...] = dataclasses.field(metadata=LINKED)
    kind = "shard_map"
    reads = ()
    weight = 12
    needs_mesh = True

    def _shards(self, operands: Sequence[Type]) -> list[Type]:
        cut = AxisIndex(self.ways)._cut
        return [x if axis is None else cut(x, axis) for x, axis in zip(operands, self.splits, strict=True)]

    def infer(self, *operands: Type) -> tuple[Type, ...]:
        require(
            self.ways > 1 and self.body.input_types == self._shards(operands), "its body must agree with its operands"
        )
        for node in self.body.program.nodes:
            plain = not node.step or (getattr(node.step, "ways", self.ways) == self.ways and not node.step.bodies())
            require(plain and node.sharding is None, "its body holds plain steps, and collectives of its own size")
        results = zip(self.body.result_types, self.joins, strict=True)
        return tuple(Concatenate(axis).infer(*[type] * self.ways) for type, axis in results)

    def expand(self, program: Program, *operands: Node) -> Sequence[Node]:
        body = self.body.program
        shards = range(self.ways)
        part = AxisIndex(self.ways)._part
        values: dict[Node, Sequence[Node]] = {
            argument: [x if axis is None else part(program, x, axis, index) for index in shards]
            for argument, x, axis in zip(body.arguments, operands, self.splits)
        }
        for node in body.nodes:
            if isinstance(node.step, Collective):
                given = [values[x] for x in node.operands] or [()]
                values[node] = node.step.across(program, *given)
            elif node.step and node not in values:
                each = [
                    program.apply(node.step, *(values[x][index] for x in node.operands)).results for index in shards
                ]
                values.update(zip(node.results, zip(*each)))
        return [program.apply(Concatenate(axis), *values[node]) for node, axis in zip(body.outputs, self.joins)]

    def bodies(self) -> tuple[Block, ...]:
        return (self.body,)

    def call(self, *operands: str) -> str:
        def specs(axes: Sequence[int | None]) -> str:
            return listed(call("jax.P", *([] if axis is None else [*[None] * axis, "'i'"])) for axis in axes)

        body, *rest = operands
        options = {"in_specs": f"tuple({specs(self.splits)})", "out_specs": specs(self.joins)}
        if any(isinstance(node.step, SelectAndScatter) for node in self.body.program.nodes):
            # JAX's functions cast a replicated operand to a varying one, but this step binds a bare primitive.
            options["check_vma"] = "False"
        mapped = call("jax.shard_map", body, mesh="mesh", **options)
        return call(mapped, *rest)

    def fitted(self, old: Sequence[Type], new: Sequence[Type]) -> Step:
        return self.replace(body=refitted_block(self.body, self._shards(new)))

    @classmethod
    def draw(cls, g: Draft) -> Sequence[Node]:
        x = g.operand(min_rank=1)
        ways = g.mesh[0]
        choices = g.choices
        even = [axis for axis, size in enumerate(x.type.shape) if size % ways == 0]
        axis = choices.pick(even) if even else None
        operands = [x]
        splits = [axis]
        if choices.chance(40):
            splits.append(axis if choices.chance(60) else None)
            operands.append(g.like(x.type if splits[1] == axis else AxisIndex(ways)._cut(x.type, axis or 0)))
        shards = [x.type if axis is None else AxisIndex(ways)._cut(x.type, axis)] * len(operands)
        body = g.block(shards, [None], collectives=True)
        require(body.result_types[0].rank, "scalars cannot be joined")
        return g.apply(
            cls(body, ways, tuple(splits), (choices.integer(0, body.result_types[0].rank - 1),)), *operands
        ).results
