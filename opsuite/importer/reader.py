"""Walks a module and has each kind of step read its own operation.

A module that runs on several devices is read once for each, in step, so that a collective becomes plain steps between
their values. Every value is therefore a list with one item for each device.
"""

import collections
import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxlib.mlir import ir

import opsuite.steps  # noqa: F401
from opsuite.errors import CaseError, require
from opsuite.importer import meshes, shards
from opsuite.importer.attributes import attributes_of, type_of
from opsuite.importer.parsing import callee_of, grid_of, named, target_of, walk
from opsuite.program.block import Block
from opsuite.program.constant import full
from opsuite.program.graph import Node, Program, nodes_of
from opsuite.program.outside import Operation
from opsuite.program.step import KINDS, Step
from opsuite.program.types import Input, Shape, Type
from opsuite.steps.arithmetic import Unchanged
from opsuite.steps.collectives import Collective
from opsuite.steps.opaque import Opaque

Value = Any
"""On one device: a node, a tuple of values, or None for what is no array."""
_LITERAL_ELEMENTS = 64
RETURNS = ("func.return", "stablehlo.return", "mhlo.return", "sdy.return")
_PASSING_ON = ("mhlo.copy", "mhlo.add_dependency", "xla.sdy.FuncResultSharding", "annotate_device_placement")


@dataclasses.dataclass(frozen=True)
class Expectation:
    """A value that the module itself checks, as StableHLO's test programs do."""

    value: Node
    expected: Node
    check: str
    """`eq`, `close` (within three units in the last place) or `almost_eq` (within 0.001)."""


@dataclasses.dataclass
class Imported:
    program: Program = dataclasses.field(default_factory=Program)
    """On several devices it has all of the first device's arguments and results, then the second's, and so on."""
    given: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    """The values of the constants that became inputs."""
    expectations: list[Expectation] = dataclasses.field(default_factory=list)
    mesh: Shape = ()


@functools.cache
def _readers(name: str) -> list[type[Step]]:
    """Where several kinds read an operation, one that keeps its regions as they stand is the last resort."""
    return sorted((kind for kind in KINDS.values() if name in kind.reads), key=lambda kind: kind.has_bodies())


class Reader:
    def __init__(self, module: Any):
        self._functions = named(module, "func.func")
        declared = named(module, "sdy.mesh")
        self.meshes = {name: meshes.mesh_in(str(op.attributes["mesh"])) for name, op in declared.items()}
        self._own_id = "replica_id" if grid_of(module).replicas > 1 else "partition_id"
        self._function_talks = functools.cache(lambda name: self.differs_between_devices(self._functions[name]))
        self.placing = meshes.Placing(self.meshes)
        self.result = Imported()

    def body(self, program: Program, op: Any, arguments: Sequence[Value], devices: int) -> list[Value]:
        """The results of a function, or of another operation whose one region uses no outer value."""
        return self._block(program, op.regions[0].blocks[0], arguments, {}, devices)

    def _block(self, program: Program, block: Any, arguments: Sequence[Value], outer: Any, devices: int) -> list[Value]:
        values = collections.ChainMap(dict(zip(block.arguments, arguments)), outer)
        for op in (view.operation for view in block):
            if op.name in RETURNS:
                return [values[value] for value in op.operands]
            values.update(zip(op.results, self.operation(program, op, values, devices)))
        return []

    def operation(self, program: Program, op: Any, values: Any, devices: int) -> list[Value]:
        """Appends its steps, or an opaque one. `values` has what it uses."""
        operands = [values[value] for value in op.operands]
        start = len(program.nodes)
        try:
            return self._operation(program, op, operands, values, devices)
        except (ValueError, KeyError, IndexError) as error:
            self._take_back(program, start)
            return _opaque(program, op, operands, values, devices, error)

    def _take_back(self, program: Program, start: int) -> None:
        for node in program.nodes[start:]:
            if not node.step:
                del program.inputs[node.name]
                self.result.given.pop(node.name, None)
        del program.nodes[start:]

    def _operation(self, program: Program, op: Any, operands: list[Value], values: Any, devices: int) -> list[Value]:
        target = target_of(op)
        each = range(devices)
        if callee := callee_of(op):
            # The body of a `shard_map` in HLO is called on one value for each device.
            return self.body(program, self._functions[callee], operands, max([devices, *map(len, operands)]))
        if op.name.endswith(".tuple"):
            return [[tuple(value[device] for value in operands) for device in each]]
        if op.name.endswith(".get_tuple_element"):
            return [[items[op.attributes["index"].value] for items in operands[0]]]
        if op.name.endswith((".partition_id", ".replica_id")):
            ids = each if op.name.endswith(self._own_id) else [0] * devices
            return [[full(program, id, Type((), "uint32")) for id in ids]]
        if target == "sdy.manual_computation":
            require(devices == 1, "it lies inside another")
            count = math.prod(self.meshes[shards.mesh_name(op)].values())
            results = self.body(program, op, shards.cut(program, op, operands, self.meshes), count)
            return shards.joined(program, op, results, self.meshes)
        if target in ("xla.sdy.GlobalToLocalShape", "xla.sdy.LocalToGlobalShape"):
            return shards.reshaped(program, op, operands, self.meshes)
        if target.startswith("check.expect_"):
            if len(operands) > 1 and program is self.result.program:
                check = target.removeprefix("check.expect_")
                self.result.expectations.append(Expectation(operands[0][0], operands[1][0], check))
            return []
        if target in _PASSING_ON:
            return operands[: len(op.results)]
        if target in ("Sharding", "sdy.sharding_constraint", "sdy.reshard"):
            nodes = [program.apply(Unchanged(), node) for node in operands[0]]
            text = str(op.attributes["mhlo.sharding" if target == "Sharding" else "sharding"])
            if devices == 1:
                nodes[0].sharding = self.placing.spec_in(text, nodes[0].type.rank)
            return [nodes]
        return self._steps(program, op, operands, values, devices)

    def _steps(self, program: Program, op: Any, operands: list[Value], values: Any, devices: int) -> list[Value]:
        kinds = _readers(target_of(op))
        require(kinds, "")
        if issubclass(kinds[0], Collective):
            operation = self._plain(op, [value[0] for value in operands], {}, [0])
            return shards.exchanged(program, kinds[0], operation, operands, self.meshes, devices)
        if devices > 1 and self.differs_between_devices(op):
            require(op.name == "stablehlo.while", "its devices may take different branches")
            flat = self._read(program, op, [node for value in operands for node in value], values, range(devices))
            return [flat[i : i + devices] for i in range(0, len(flat), devices)]
        apart = [self._read(program, op, [value[d] for value in operands], values, [d]) for d in range(devices)]
        return [list(nodes) for nodes in zip(*apart)]

    def differs_between_devices(self, op: Any) -> bool:
        """By more than its operands."""
        for inner in (op, *walk(op)):
            if (callee := callee_of(inner)) and self._function_talks(callee):
                return True
            if inner.name.endswith(self._own_id) or any(kind.between_shards for kind in _readers(target_of(inner))):
                return True
        return False

    def _read(
        self, program: Program, op: Any, operands: list[Value], values: Any, devices: Sequence[int]
    ) -> list[Node]:
        """With several `devices` each argument of a region is there once for each, and the first device steers."""
        operation = self._plain(op, operands, values, devices)
        if op.name.endswith(".constant") and program is self.result.program:
            array = operation.attributes["value"]
            if array.size > _LITERAL_ELEMENTS and any(array.strides) and (array != array.flat[0]).any():
                name = f"x{len(program.inputs)}"
                self.result.given[name] = np.array(array)
                return [program.input(Input(name, operation.results[0], constant="data"))]
        errors = []
        for kind in _readers(target_of(op)):
            try:
                results = nodes_of(kind.read(operation, program))
                require([x.type for x in results] == operation.results, "its result is not what its operands give")
                return results
            except CaseError as error:
                errors.append(error)
        raise errors[0]

    def _plain(self, op: Any, operands: list[Value], values: Any, devices: Sequence[int]) -> Operation:
        types = [type for type in _types(op.results) for _ in devices]
        require(all(isinstance(node, Node) for node in operands), "a value is no array of a known dtype")
        outer = {value: [values[value][device] for device in devices] for value in _captured(op, values)}
        used = dict.fromkeys(node for nodes in outer.values() for node in nodes)
        require(all(isinstance(node, Node) for node in used), "it uses a tuple")
        taken = [node for node in used if node.operands or not node.step]  # A region makes its own constants.
        regions = [self._region(region.blocks[0], outer, taken, len(devices)) for region in op.regions]
        if len(devices) > 1:
            regions[0] = dataclasses.replace(regions[0], results=regions[0].results[:1])
        return Operation(op.name, operands, types, attributes_of(op), regions, taken)

    def _region(self, block: Any, outer: dict[Any, list[Any]], taken: list[Node], devices: int) -> Block:
        body = Program()
        arguments = [[body.fresh(type) for _ in range(devices)] for type in _types(block.arguments)]
        copies = {node: body.fresh(node.type) for node in taken}
        inner = {value: [copies.get(x) or body.apply(x.step) for x in nodes] for value, nodes in outer.items()}
        body.outputs = [node for value in self._block(body, block, arguments, inner, devices) for node in value]
        return Block.of(body)


def _types(values: Sequence[Any]) -> list[Type]:
    types = list(filter(None, (type_of(value.type) for value in values)))
    require(len(types) == len(values), "a value is no array of a known dtype")
    return types


def _captured(op: Any, values: Any) -> list[Any]:
    return list(dict.fromkeys(value for inner in walk(op) for value in inner.operands if value in values))


def _opaque(
    program: Program, op: Any, operands: list[Value], values: Any, devices: int, error: Exception
) -> list[Value]:
    name = f"custom call {target_of(op)}" if op.name.endswith(".custom_call") else op.name
    reason = f"{name} ({error})" if isinstance(error, CaseError) and str(error) else name
    used = [*operands, *(values[value] for value in _captured(op, values))]

    def result(value: Any, device: int) -> Value:
        if isinstance(value, ir.TupleType):
            return tuple(result(value.get_type(i), device) for i in range(value.num_types))
        type = type_of(value)
        inputs = [node for each in used for node in leaves(each[device])]
        return program.apply(Opaque(reason, type.shape, type.dtype), *inputs) if type else None

    return [[result(value.type, device) for device in range(devices)] for value in op.results]


def leaves(value: Value) -> list[Node]:
    if isinstance(value, tuple):
        return [node for item in value for node in leaves(item)]
    return [value] if value else []
