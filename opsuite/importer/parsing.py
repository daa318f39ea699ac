"""Text as an MLIR module, and the ways to find one's way in it."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from jax.interpreters import mlir
from jaxlib.mlir import ir

from opsuite.cases.compiled import Grid
from opsuite.importer import hlo
from opsuite.importer.refusal import Refused

_CALLEES = {"func.call": "callee", "stablehlo.composite": "decomposition"}


@contextlib.contextmanager
def parsed(text: str) -> Iterator[Any]:
    """From StableHLO or HLO. Raises `Refused`."""
    is_hlo = hlo.is_hlo(text)
    source = hlo.to_stablehlo(text) if is_hlo else text
    with mlir.make_ir_context() as context, ir.Location.unknown():
        context.allow_unregistered_dialects = True
        try:
            module = ir.Module.parse(source)
        except ir.MLIRError as error:
            raise Refused.by_parser(error, r'"-":(\d+):\d+\)?: (.*)') from None
        if is_hlo:
            declare(module, Grid.declared_in(text))  # The converter does not see the header.
        yield module


def from_bytecode(bytecode: bytes) -> Any:
    with mlir.make_ir_context() as context:
        context.allow_unregistered_dialects = True
        return ir.Module.parse(bytecode)


def grid_of(module: Any) -> Grid:
    """What the module declares."""
    attributes = module.operation.attributes
    names = ("mhlo.num_replicas", "mhlo.num_partitions")
    return Grid(*(attributes[name].value if name in attributes else 1 for name in names))


def declare(module: Any, grid: Grid) -> None:
    int32 = ir.IntegerType.get_signless(32)
    module.operation.attributes["mhlo.num_partitions"] = ir.IntegerAttr.get(int32, grid.partitions)
    if grid.replicas > 1:
        module.operation.attributes["mhlo.num_replicas"] = ir.IntegerAttr.get(int32, grid.replicas)


def children(op: Any) -> list[Any]:
    return [view.operation for region in op.regions for block in region for view in block]


def walk(op: Any) -> Iterator[Any]:
    """The operations in its regions, at any depth."""
    for inner in children(op):
        yield inner
        yield from walk(inner)


def named(module: Any, kind: str) -> dict[str, Any]:
    """Its functions or its meshes, by their names."""
    return {op.attributes["sym_name"].value: op for op in children(module.operation) if op.name == kind}


def main_of(module: Any) -> Any:
    """Its function `main`, or its only one."""
    functions = named(module, "func.func")
    if "main" in functions:
        return functions["main"]
    if len(functions) != 1:
        raise Refused("it has no function @main")
    return next(iter(functions.values()))


def target_of(op: Any) -> str:
    """Its name, or what it calls if it is a custom call."""
    if op.name in ("stablehlo.custom_call", "mhlo.custom_call"):
        return str(op.attributes["call_target_name"].value)
    return str(op.name)


def callee_of(op: Any) -> str | None:
    return op.attributes[_CALLEES[op.name]].value if op.name in _CALLEES else None


def refused(op: Any, cause: str) -> Refused:
    """An error that knows where the operation stands."""
    location = str(op.location)
    if own := re.fullmatch(r'loc\("-":(\d+):\d+\)', location):
        return Refused(cause, line=int(own[1]))
    if op.name == "func.func":
        return Refused(cause, words=[op.attributes["sym_name"].value, "func.func", "ENTRY"])
    # The location is that of HLO's instruction, or of the Python that the operation came from.
    labels = re.findall(r'"([^"]+)"', location)
    return Refused(cause, words=[target_of(op).rpartition(".")[2], *labels[:1]])
