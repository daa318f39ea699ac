"""A module as a program: its arguments, its steps, its results and their shardings."""

from typing import Any

from opsuite.importer.attributes import type_of
from opsuite.importer.parsing import main_of, parsed, refused
from opsuite.importer.reader import Imported, Reader, leaves
from opsuite.importer.rewriting import undo_backend
from opsuite.importer.unfolding import check_length
from opsuite.program.graph import Node, Program
from opsuite.program.types import Input


def imported(text: str, devices: int = 1) -> Imported:
    with parsed(text) as module:
        undo_backend(module)
        return read(module, devices)


def read(module: Any, devices: int = 1) -> Imported:
    """Its function `main`, or its only one. Raises `Refused`."""
    with module.context:
        check_length(module, devices)
        main = main_of(module)
        if not main.regions[0].blocks:
            raise refused(main, "its function has no body")
        reader = Reader(module)
        program = reader.result.program
        arguments = list(zip(*(_arguments(program, main) for _ in range(devices))))
        results = reader.body(program, main, arguments, devices)
        program.outputs = [node for device in range(devices) for value in results for node in leaves(value[device])]
        for name, values in (("arg_attrs", arguments), ("res_attrs", results)):
            if devices > 1 or name not in main.attributes:
                continue
            for attributes, (node,) in zip(main.attributes[name], values):
                if isinstance(node, Node) and node.sharding is None:
                    node.sharding = reader.placing.spec_in(str(attributes), node.type.rank)
        reader.result.mesh = reader.placing.mesh
        return reader.result


def _arguments(program: Program, function: Any) -> list[Node]:
    """Those of one device."""
    nodes = []
    for value in function.regions[0].blocks[0].arguments:
        type = type_of(value.type)
        if not type:
            raise refused(function, f"an argument is {value.type}, and no array of a fixed shape and a known dtype")
        nodes.append(program.input(Input(f"x{len(program.inputs)}", type)))
    return nodes
