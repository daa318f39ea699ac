"""A graph: inputs, steps that may use any earlier value, and results."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from opsuite.errors import CaseError, at_least, require
from opsuite.ops.base import Geometry, Options
from opsuite.ops.graph import variants
from opsuite.program import records
from opsuite.program.block import Block, Instruction, Parameter
from opsuite.program.constant import Constant
from opsuite.program.graph import Node, Program
from opsuite.program.refitting import Change, refitted
from opsuite.program.step import Step
from opsuite.program.types import MESH_AXES, Input, Shape, Type

_NAMED_INPUTS = 6
_NAMED_STEPS = 10


@dataclasses.dataclass(frozen=True)
class Graph(Block, Geometry):
    inputs: tuple[Parameter, ...] = (Parameter("x0"),)
    results: tuple[str, ...] = ("x0",)
    mesh: Shape = ()  # type: ignore[misc]
    """The devices that its shardings speak of."""
    module: str = ""  # type: ignore[misc]
    """StableHLO that runs in place of the steps, which are then only the reference. It is for what fails only so."""

    op = "graph"

    def __post_init__(self) -> None:
        super().__post_init__()
        at_least(2, mesh=self.mesh)
        require(len(self.mesh) <= len(MESH_AXES), f"mesh={self.mesh} must have one or two axes")
        for node in self.program.everywhere():
            named = "".join(node.sharding or ())
            require(set(named) <= set(MESH_AXES[: len(self.mesh)]), f"a sharding names an axis that {self.mesh} lacks")
            require(self.mesh or node.sharding is None, "a sharding needs a mesh")
            if node.step and node.step.needs_mesh:
                require(
                    self.mesh[:1] == (getattr(node.step, "ways", 0),), "a shard_map must span the mesh's first axis"
                )
        _check_collectives(self.program)

    @classmethod
    def of(cls, program: Program, mesh: Shape = ()) -> Self:
        """The graph of what the program's outputs need. It has the mesh only if it uses it."""
        used = any(node.sharding is not None or (node.step and node.step.needs_mesh) for node in program.needed())
        return cls(**Block.fields_of(program), mesh=mesh if used else ())

    @classmethod
    def of_step(cls, step: Step, *types: Type, mesh: Shape = ()) -> Self:
        """One step on an input of each type."""
        program = Program()
        program.outputs = list(program.apply(step, *map(program.fresh, types)).results)
        return cls.of(program, mesh)

    @functools.cached_property
    def _inputs(self) -> tuple[Input, ...]:
        roles = self.program.roles()
        specs = zip(self.program.inputs.values(), self.program.arguments)
        return tuple(dataclasses.replace(spec, role=roles.get(node)) for spec, node in specs)

    @functools.cached_property
    def all_steps(self) -> list[Step]:
        """Those in bodies too."""
        return [node.step for node in self.program.everywhere() if node.step and node is node.results[0]]

    @functools.cached_property
    def is_private(self) -> bool:  # type: ignore[override]
        if self.module or any(x.values for x in self.inputs):
            return True
        return any(isinstance(step, Constant) and step.private for step in self.all_steps)

    def without_private(self) -> Self:
        inputs = tuple(dataclasses.replace(x, values=None) for x in self.inputs)
        return dataclasses.replace(self, inputs=inputs, steps=_with_generated_constants(self.steps), module="")

    @property
    def dtype(self) -> str:  # type: ignore[override]
        """That of the first input that holds plain numbers."""
        plain = [spec.type for spec in self._inputs if not spec.role and spec.type.dtype != "bool"]
        return [*plain, *self.input_types, *self.result_types][0].dtype

    @property
    def kinds(self) -> tuple[str, ...]:  # type: ignore[override]
        used = {"constants": any(x.constant for x in self.inputs), "sharding": bool(self.mesh)}
        return tuple(kind for kind, is_used in used.items() if is_used)

    def operands(self, options: Options) -> tuple[Input, ...]:
        require(not options.rhs_dtype and not options.result_dtype, "a graph's dtypes are in its geometry")
        return self._inputs

    def lower(self, program: Program, operands: Sequence[Node], options: Options) -> Sequence[Node]:
        return program.call(self.program, *operands)

    def has_rule(self, transform: str, axes: Mapping[int, int], options: Options) -> bool:
        return transform not in ("grad", "jvp", "vmap") or all(step.has_rules for step in self.all_steps)

    def describe(self) -> str:
        inputs = []
        for node in self.program.arguments[:_NAMED_INPUTS]:
            baked = "=" if self.program.inputs[node.name].constant else ""
            inputs.append(f"{node.type}{_placed(node)}{baked}")
        if len(self.inputs) > _NAMED_INPUTS:
            inputs.append("...")
        steps = _steps_in_words(self.program)
        text = f"({', '.join(inputs)}) {' '.join(steps[:_NAMED_STEPS])}"
        if len(steps) > _NAMED_STEPS:
            text += f" and {len(steps) - _NAMED_STEPS} more"
        if self.mesh:
            text += f" on {'x'.join(map(str, self.mesh))}"
        return f"{text} as a module" if self.module else text

    def patterns(self) -> list[tuple[str, ...]]:
        """Each kind with the kind of its numbers, and each kind with one that feeds it."""
        found: list[tuple[str, ...]] = []
        for node in self.program.everywhere():
            if node.step and node.operands:
                found.append((node.step.kind, node.operands[0].type.kind, *node.step.traits_of(*node.operand_types)))
                feeding = (x.step for x in node.operands if x.step and not isinstance(x.step, Constant))
                found += [(step.kind, node.step.kind) for step in feeding]
        return list(dict.fromkeys(found))

    def sizes(self) -> list[int]:
        return variants.sizes(self.program)

    def resized(self, resize: Callable[[int], int]) -> Self:
        sizes = {size: resize(size) for size in self.sizes() if size != 1}
        return self.of(refitted(self.program, Change(sizes=sizes)), self.mesh)

    def simpler(self, unit: int = 1) -> Iterator[Self]:
        if self.module:
            yield dataclasses.replace(self, module="")
            return
        if self.is_private:
            yield self.without_private()
        size = variants.size_of(self.program, self.mesh)
        for graph in self._valid(variants.simpler(self.program, self.mesh)):
            if variants.size_of(graph.program, graph.mesh) < size:
                yield graph

    def further(self) -> Iterator[Self]:
        return self._valid(variants.further(self.program, self.mesh))

    def unsharded(self) -> Iterator[Self]:
        if self.mesh:
            yield from self._valid([(functools.partial(variants.unsharded, self.program), ())])

    def without_each_kind(self) -> Iterator[Self]:
        kinds = dict.fromkeys(instruction.step.kind for instruction in self.steps if instruction.operands)
        return self._valid((functools.partial(variants.without_kind, self.program, kind), self.mesh) for kind in kinds)

    def _valid(self, candidates: Iterable[variants.Variant]) -> Iterator[Self]:
        for build, mesh in candidates:
            try:
                yield self.of(build(), mesh)
            except CaseError:
                continue


def _with_generated_constants(item: Any) -> Any:
    """Of instructions and all that they hold. Databases of format 1 did not mark which constants were the user's."""
    if isinstance(item, Constant):
        return item if item.is_plain else item.generated()
    if isinstance(item, tuple):
        return tuple(map(_with_generated_constants, item))
    if isinstance(item, Block | Instruction | Step):
        record: Any = item
        fields = {f.name: _with_generated_constants(getattr(record, f.name)) for f in dataclasses.fields(record)}
        return dataclasses.replace(record, **fields)
    return item


def _steps_in_words(program: Program) -> list[str]:
    """Each with the attributes that are names, such as a reducer, and with its bodies."""
    words = []
    for node in program.nodes:
        if node.step and node.operands and node is node.results[0]:
            names = ",".join(value for value in records.encode(node.step).values() if isinstance(value, str))
            bodies = "".join(f"[{' '.join(_steps_in_words(body.program)[:4])}]" for body in node.step.bodies())
            name = f"{node.step.kind}({names})" if names else node.step.kind
            words.append(f"{name}{bodies}{_placed(node)}")
    return words


def _placed(node: Node) -> str:
    return "" if node.sharding is None else "{" + ",".join(letters or "_" for letters in node.sharding) + "}"


def _check_collectives(program: Program) -> None:
    for node in program.nodes:
        require(not (node.step and node.step.between_shards), "a collective stands only in a shard_map")
        if not node.step or node.step.needs_mesh:
            continue
        for body in node.step.bodies():
            require(not any(x.constant for x in body.inputs), "a body has no constant input")
            _check_collectives(body.program)
