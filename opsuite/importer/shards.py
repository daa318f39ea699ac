"""What happens between devices, as plain steps between their values. A value is a list with a node for each."""

from collections.abc import Mapping, Sequence
from typing import Any

from opsuite.errors import require
from opsuite.importer import meshes
from opsuite.importer.attributes import names_of, type_of
from opsuite.importer.meshes import Mesh, Tile
from opsuite.importer.parsing import target_of
from opsuite.program.graph import Node, Program
from opsuite.program.outside import Operation
from opsuite.steps.collectives import Collective
from opsuite.steps.moves import Concatenate, sliced

Values = list[list[Node]]


def exchanged(
    program: Program, kind: type[Collective], op: Operation, operands: Values, named: Mapping[str, Mesh], devices: int
) -> Values:
    """The results of a collective."""
    results: list[dict[int, Node]] = [{} for _ in op.results]
    for group in meshes.groups_in(op.attributes.get("replica_groups", ()), named, devices):
        shards = [[value[device] for device in group] for value in operands]
        for result, nodes in zip(results, kind.exchanged(op, program, shards)):
            result.update(zip(group, nodes))
    require(all(len(result) == devices for result in results), "its groups leave a device out")
    return [[result[device] for device in range(devices)] for result in results]


def cut(program: Program, op: Any, operands: Values, named: Mapping[str, Mesh]) -> Values:
    """The arguments of a `shard_map`'s body."""
    tilings = _tilings(op, "in_shardings", named)
    return [[_cut(program, value[0], tile) for tile in tiles] for value, tiles in zip(operands, tilings)]


def joined(program: Program, op: Any, results: Values, named: Mapping[str, Mesh]) -> Values:
    """The results of a `shard_map`, from those of its body."""
    return [[_joined(program, nodes, tiles)] for nodes, tiles in zip(results, _tilings(op, "out_shardings", named))]


def mesh_name(op: Any) -> str:
    """Of a `shard_map`."""
    return meshes.shardings_in(f"{op.attributes['in_shardings']} {op.attributes['out_shardings']}")[0][0]


def _tilings(op: Any, attribute: str, named: Mapping[str, Mesh]) -> list[list[Tile]]:
    manual = str(op.attributes["manual_axes"])
    return [
        meshes.tiles_of([[name for name in names if f'"{name}"' in manual] for names in splits], named[mesh])
        for mesh, splits in meshes.shardings_in(str(op.attributes[attribute]))
    ]


def reshaped(program: Program, op: Any, operands: Values, named: Mapping[str, Mesh]) -> Values:
    """Either end of a `shard_map`, as HLO has them."""
    inward = target_of(op) == "xla.sdy.GlobalToLocalShape"
    attributes = " ".join(str(op.attributes[name]) for name in names_of(op)).replace("\\22", '"')
    if inward and "in_shardings" not in attributes:  # Each operand then has a sharding of its own.
        attributes = " ".join(str(value.owner.attributes["mhlo.sharding"]) for value in op.operands)
    mesh = next(iter(named.values()), None) or meshes.mesh_in(attributes)
    results = []
    for value, result, (_, splits) in zip(operands, op.results, meshes.shardings_in(attributes), strict=True):
        tiles = meshes.tiles_of(splits, mesh)
        nodes = [_cut(program, value[0], tile) for tile in tiles] if inward else [_joined(program, value, tiles)]
        require(nodes[0].type == type_of(result.type), "only some of its mesh axes are manual")
        results.append(nodes)
    return results


def _cut(program: Program, node: Node, tile: Tile) -> Node:
    """One device's part of an array."""
    for axis, (part, parts) in enumerate(tile):
        if parts > 1:
            size = node.type.shape[axis] // parts
            node = sliced(program, node, axis, part * size, (part + 1) * size)
    return node


def _joined(program: Program, nodes: Sequence[Node], tiles: Sequence[Tile], axis: int = 0) -> Node:
    """The whole array, from each device's part."""
    if axis == len(tiles[0]):
        return nodes[0]
    parts: list[list[int]] = [[] for _ in range(tiles[0][axis][1])]
    for device, tile in enumerate(tiles):
        parts[tile[axis][0]].append(device)
    pieces = [_joined(program, [nodes[d] for d in part], [tiles[d] for d in part], axis + 1) for part in parts]
    return program.apply(Concatenate(axis), *pieces) if len(pieces) > 1 else pieces[0]
