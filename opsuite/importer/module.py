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
from opsuite.importer import meshes
from opsuite.importer.attributes import attributes_of, names_of, type_of
from opsuite.importer.parsing import callee_of, grid_of, main_of, named, parsed, refused, target_of, walk
from opsuite.importer.rewriting import undo_backend
from opsuite.importer.unfolding import check_length
from opsuite.program.block import Block
from opsuite.program.constant import full
from opsuite.program.graph import Node, Program, nodes_of
from opsuite.program.outside import Operation
from opsuite.program.step import KINDS, Step
from opsuite.program.types import Input, Shape, Spec, Type
from opsuite.steps.arithmetic import Unchanged
from opsuite.steps.collectives import Collective
from opsuite.steps.moves import Concatenate, sliced
from opsuite.steps.opaque import Opaque

Value = Any
"""On one device: a node, a tuple of values, or None for what is no array."""
_LITERAL_ELEMENTS = 64
_RETURNS = ("func.return", "stablehlo.return", "mhlo.return", "sdy.return")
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


def imported(text: str, devices: int = 1) -> Imported:
    with parsed(text) as module:
        undo_backend(module)
        return read(module, devices)


def read(module: Any, devices: int = 1) -> Imported:
    """Its function `main`, or its only one. Raises `Refused`."""
    with module.context:
        check_length(module, devices)
        return _Reader(module).main(main_of(module), devices)


@functools.cache
def _readers(name: str) -> list[type[Step]]:
    """Where several kinds read an operation, one that keeps its regions as they stand is the last resort."""
    return sorted((kind for kind in KINDS.values() if name in kind.reads), key=lambda kind: kind.has_bodies())


class _Reader:
    def __init__(self, module: Any):
        self._functions = named(module, "func.func")
        self._meshes = {
            name: meshes.mesh_in(str(op.attributes["mesh"])) for name, op in named(module, "sdy.mesh").items()
        }
        self._own_id = "replica_id" if grid_of(module).replicas > 1 else "partition_id"
        self._placing, self._result = meshes.Placing(), Imported()

    def main(self, function: Any, devices: int) -> Imported:
        if not function.regions[0].blocks:
            raise refused(function, "its function has no body")
        result = self._result
        program, block = result.program, function.regions[0].blocks[0]

        def argument(value: Any) -> Node:
            if not (type := type_of(value.type)):
                raise refused(
                    function, f"an argument is {value.type}, which is no array of a fixed shape and a known dtype"
                )
            return program.input(Input(f"x{len(program.inputs)}", type))

        arguments = list(zip(*([argument(value) for value in block.arguments] for _ in range(devices))))
        results = self._block(program, block, arguments, {}, devices)
        program.outputs = [node for device in range(devices) for value in results for node in _leaves(value[device])]
        for name, values in (("arg_attrs", arguments), ("res_attrs", results)):
            for attributes, value in zip(function.attributes[name] if name in names_of(function) else (), values):
                if devices == 1 and isinstance(value[0], Node) and value[0].sharding is None:
                    value[0].sharding = self._spec(str(attributes), value[0].type)
        result.mesh = self._placing.mesh
        return result

    def _spec(self, text: str, type: Type) -> Spec | None:
        for name, splits in meshes.shardings_in(text):
            return self._placing.spec(splits, self._meshes.get(name) or meshes.mesh_in(name))
        return self._placing.tiled(text, type.rank)

    def _block(self, program: Program, block: Any, arguments: Sequence[Value], outer: Any, devices: int) -> list[Value]:
        values = collections.ChainMap(dict(zip(block.arguments, arguments)), outer)
        for op in (view.operation for view in block):
            operands = [values[value] for value in op.operands]
            if op.name in _RETURNS:
                return operands
            start = len(program.nodes), dict(program.inputs) if op.regions else program.inputs
            try:
                results = self._operation(program, op, operands, values, devices)
            except (CaseError, ValueError, KeyError, IndexError) as error:
                program.nodes[start[0] :], program.inputs = [], start[1]
                results = self._opaque(program, op, operands, values, devices, error)
            values.update(zip(op.results, results))
        return []

    def _operation(self, program: Program, op: Any, operands: list[Value], values: Any, devices: int) -> list[Value]:
        name, each = op.name, range(devices)
        if callee := callee_of(op):
            # The body of a `shard_map` in HLO is called on one value for each device.
            devices = max([devices, *map(len, operands)])
            return self._block(program, self._functions[callee].regions[0].blocks[0], operands, {}, devices)
        if name.endswith(".tuple"):
            return [[tuple(value[device] for value in operands) for device in each]]
        if name.endswith(".get_tuple_element"):
            return [[items[op.attributes["index"].value] for items in operands[0]]]
        if name.endswith((".partition_id", ".replica_id")):
            ids = each if name.endswith(self._own_id) else [0] * devices
            return [[full(program, id, Type((), "uint32")) for id in ids]]
        if name == "sdy.manual_computation":
            require(devices == 1, "it lies inside another")
            return [[node] for node in self._manual(program, op, [value[0] for value in operands])]
        if (target := target_of(op)).startswith("check.expect_"):
            check = target.removeprefix("check.expect_")
            if operands[1:] and program is self._result.program:
                self._result.expectations.append(Expectation(operands[0][0], operands[1][0], check))
            return []
        if target in _PASSING_ON:
            return operands[: len(op.results)]
        if target in ("xla.sdy.GlobalToLocalShape", "xla.sdy.LocalToGlobalShape"):
            return self._reshaped(program, op, operands, target.endswith("LocalShape"))
        if target in ("Sharding", "sdy.sharding_constraint", "sdy.reshard"):
            nodes = [program.apply(Unchanged(), node) for node in operands[0]]
            text = str(op.attributes["mhlo.sharding" if target == "Sharding" else "sharding"])
            nodes[0].sharding = self._spec(text, nodes[0].type) if devices == 1 else None
            return [nodes]
        if not (kinds := _readers(target)):
            raise CaseError("")
        if issubclass(kinds[0], Collective):
            return self._collective(program, kinds[0], op, operands, devices)
        if devices > 1 and name == "stablehlo.while" and self._talks(op):
            flat = self._read(program, kinds, op, [node for value in operands for node in value], values, each)
            return [flat[i : i + devices] for i in range(0, len(flat), devices)]
        require(devices == 1 or not self._talks(op), "its devices may take different branches")
        apart = [self._read(program, kinds, op, [value[d] for value in operands], values, [d]) for d in each]
        return [list(nodes) for nodes in zip(*apart)]

    def _talks(self, op: Any) -> bool:
        """Whether what it holds differs between devices by more than its operands."""
        for inner in walk(op):
            if (callee := callee_of(inner)) and self._talks(self._functions[callee]):
                return True
            if inner.name.endswith(self._own_id) or any(kind.between_shards for kind in _readers(inner.name)):
                return True
        return False

    def _read(
        self,
        program: Program,
        kinds: list[type[Step]],
        op: Any,
        operands: list[Value],
        values: Any,
        devices: Sequence[int],
    ) -> list[Node]:
        """With several `devices` each argument of a region is there once for each, and the first device steers."""
        operation = self._plain(op, operands, values, devices)
        if operation.name.endswith(".constant") and program is self._result.program:
            array, (type,) = operation.attributes["value"], operation.results
            if type.size > _LITERAL_ELEMENTS and any(array.strides) and (array != array.flat[0]).any():
                self._result.given[name := f"x{len(program.inputs)}"] = np.array(array)
                return [program.input(Input(name, type, constant="data"))]
        errors = []
        for kind in kinds:
            try:
                results = nodes_of(kind.read(operation, program))
                require(
                    [x.type for x in results] == list(operation.results), "its result is not what its operands give"
                )
                return results
            except CaseError as error:
                errors.append(error)
        raise errors[0]

    def _plain(self, op: Any, operands: list[Value], values: Any, devices: Sequence[int]) -> Operation:
        types = [type_of(value.type) for value in op.results for _ in devices]
        require(all(types) and all(isinstance(node, Node) for node in operands), "a value is no array of a known dtype")
        outer = {value: [values[value][device] for device in devices] for value in self._captured(op, values)}
        require(all(isinstance(node, Node) for nodes in outer.values() for node in nodes), "it uses a tuple")
        taken = [node for nodes in outer.values() for node in nodes if node.operands or not node.step]
        regions = [self._region(region.blocks[0], outer, taken, len(devices)) for region in op.regions]
        if len(devices) > 1:
            regions[0] = dataclasses.replace(regions[0], results=regions[0].results[:1])
        return Operation(
            op.name, operands, list(filter(None, types)), attributes_of(op), regions, list(dict.fromkeys(taken))
        )

    def _captured(self, op: Any, values: Any) -> list[Any]:
        return list(dict.fromkeys(value for inner in walk(op) for value in inner.operands if value in values))

    def _region(self, block: Any, outer: dict[Any, list[Node]], taken: list[Node], devices: int) -> Block:
        body, types = Program(), [type_of(value.type) for value in block.arguments]
        require(all(types), "a value is no array of a known dtype")
        arguments = [[body.fresh(type) for _ in range(devices)] for type in types if type]
        copies = {node: body.fresh(node.type) for node in dict.fromkeys(taken)}
        inner = {value: [copies.get(x) or body.apply(x.step) for x in nodes] for value, nodes in outer.items()}  # type: ignore[arg-type]
        body.outputs = [node for value in self._block(body, block, arguments, inner, devices) for node in value]
        return Block.of(body)

    def _collective(
        self, program: Program, kind: type[Collective], op: Any, operands: list[Value], devices: int
    ) -> list[Value]:
        operation = self._plain(op, [value[0] for value in operands], {}, [0])
        results: list[Value] = [[None] * devices for _ in operands]
        for group in meshes.groups_in(operation.attributes.get("replica_groups", ()), self._meshes, devices):
            shards = [[value[device] for device in group] for value in operands]
            for result, nodes in zip(results, kind.exchanged(operation, program, shards)):
                for device, node in zip(group, nodes):
                    result[device] = node
        require(all(map(all, results)), "its groups leave a device out")
        return results

    def _manual(self, program: Program, op: Any, operands: list[Node]) -> list[Node]:
        """The results of a `shard_map`."""
        given, returned = (meshes.shardings_in(str(op.attributes[name])) for name in ("in_shardings", "out_shardings"))
        mesh, manual = self._meshes[[*given, *returned][0][0]], str(op.attributes["manual_axes"])
        devices = range(math.prod(mesh.values()))

        def tiles(splits: meshes.Splits) -> list[list[tuple[int, int]]]:
            by_hand = [[name for name in names if f'"{name}"' in manual] for names in splits]
            return [meshes.tile_of(by_hand, mesh, device) for device in devices]

        shards = [[cut(program, x, tile) for tile in tiles(splits)] for x, (_, splits) in zip(operands, given)]
        results = self._block(program, op.regions[0].blocks[0], shards, {}, len(devices))
        return [joined(program, nodes, tiles(splits)) for nodes, (_, splits) in zip(results, returned)]

    def _reshaped(self, program: Program, op: Any, operands: list[Value], inward: bool) -> list[Value]:
        """The two ends of a `shard_map`, as HLO has them."""
        attributes = " ".join(str(op.attributes[name]) for name in names_of(op)).replace("\\22", '"')
        if inward and "in_shardings" not in attributes:  # Each operand then has a sharding of its own.
            attributes = " ".join(str(value.owner.attributes["mhlo.sharding"]) for value in op.operands)
        mesh, results = next(iter(self._meshes.values()), None) or meshes.mesh_in(attributes), []
        for value, result, (_, splits) in zip(operands, op.results, meshes.shardings_in(attributes), strict=True):
            tiles = [meshes.tile_of(splits, mesh, device) for device in range(math.prod(mesh.values()))]
            results.append([cut(program, value[0], t) for t in tiles] if inward else [joined(program, value, tiles)])
            require(results[-1][0].type == type_of(result.type), "only some of its mesh axes are manual")
        return results

    def _opaque(
        self, program: Program, op: Any, operands: list[Value], values: Any, devices: int, error: Exception
    ) -> list[Value]:
        name = f"custom call {target_of(op)}" if op.name.endswith(".custom_call") else op.name
        reason = f"{name} ({error})" if isinstance(error, CaseError) and str(error) else name
        used = [*operands, *(values[value] for value in self._captured(op, values))]

        def result(value: Any, device: int) -> Value:
            if isinstance(value, ir.TupleType):
                return tuple(result(value.get_type(i), device) for i in range(value.num_types))
            type = type_of(value)
            inputs = [node for each in used for node in _leaves(each[device])]
            return type and program.apply(Opaque(reason, type.shape, type.dtype), *inputs)

        return [[result(value.type, device) for device in range(devices)] for value in op.results]


def _leaves(value: Value) -> list[Node]:
    return [node for item in value for node in _leaves(item)] if isinstance(value, tuple) else [value] * bool(value)


def cut(program: Program, node: Node, tile: Sequence[tuple[int, int]]) -> Node:
    """One device's part of an array."""
    for axis, (part, parts) in enumerate(tile):
        size = node.type.shape[axis] // parts
        node = sliced(program, node, axis, part * size, (part + 1) * size) if parts > 1 else node
    return node


def joined(program: Program, nodes: Sequence[Node], tiles: Sequence[Sequence[tuple[int, int]]], axis: int = 0) -> Node:
    """The whole array, from each device's part."""
    if axis == len(tiles[0]):
        return nodes[0]
    pieces = []
    for part in range(tiles[0][axis][1]):
        own = [(node, tile) for node, tile in zip(nodes, tiles) if tile[axis][0] == part]
        pieces.append(joined(program, [node for node, _ in own], [tile for _, tile in own], axis + 1))
    return program.apply(Concatenate(axis), *pieces) if pieces[1:] else pieces[0]
