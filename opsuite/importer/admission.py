"""Takes a user's module in: reads it as steps, and makes it fit for XLA or says why it cannot be."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from typing import Any

from jax.interpreters import mlir
from jaxlib.mlir import ir

from opsuite.errors import InputError
from opsuite.importer import devices, rewriting
from opsuite.importer.module import read
from opsuite.importer.parsing import declare, from_bytecode, grid_of, main_of, parsed, refused, target_of, walk
from opsuite.importer.reader import Imported
from opsuite.importer.refusal import Refused

_FENCE = re.compile(r"(?ms)^[ \t]*(```+|~~~+)[^\n`]*\n(.*?)^[ \t]*\1")
_START = re.compile(r'(?m)^\s*(?:HloModule\s|ENTRY\s|module\b|func\.func\s|"builtin\.module")')
_DIALECTS = ("stablehlo", "chlo", "mhlo", "sdy", "func", "arith", "shape", "tensor")
_NEEDS_HOST = "exchanges values with the host, and nothing is there to answer it"
_OF_BACKEND = "belongs to a module that a backend has optimised; give the module as it was before that"
_NOT_TAKEN = {
    **dict.fromkeys(("infeed", "outfeed", "send", "recv"), _NEEDS_HOST),
    **dict.fromkeys(("bitcast", "async_start", "async_update", "async_done"), _OF_BACKEND),
}


@dataclasses.dataclass(frozen=True)
class Admitted:
    imported: Imported
    devices: int
    bytecode: bytes
    """The module, with its locations."""
    text: str = ""
    """What XLA is given, unless JAX compiles the program itself."""


def of_text(name: str, text: str) -> Admitted:
    """Raises `InputError` with the file's name, the line and the cause."""
    with _naming(name, text), parsed(_unfenced(text)) as module:
        rewriting.undo_backend(module)
        grid = devices.needed_by(module)
        declare(module, grid)
        imported = read(module, grid.replicas)
        runnable = _runnable(module)
        return Admitted(imported, grid.devices, mlir.module_to_bytecode(module), runnable)


def of_lowered(name: str, lowered: Any) -> Admitted:
    """Of a function that JAX has lowered."""
    module = lowered.compiler_ir("stablehlo")
    with _naming(name):
        return Admitted(read(module), grid_of(module).devices, mlir.module_to_bytecode(module))


def unsharded(name: str, bytecode: bytes) -> Admitted:
    module = from_bytecode(bytecode)
    with _naming(name), module.context, ir.Location.unknown():
        rewriting.drop_shardings(module)
        grid = grid_of(module)
        return Admitted(read(module, grid.replicas), grid.devices, mlir.module_to_bytecode(module))


def standalone(text: str) -> str:
    """What JAX lowered, so that it runs in another process. It is empty if it cannot, as with a callback's result."""
    with contextlib.suppress(Refused), parsed(text) as module:
        return _runnable(module)
    return ""


@contextlib.contextmanager
def _naming(name: str, text: str = "") -> Iterator[None]:
    try:
        yield
    except Refused as error:
        raise error.in_file(name, text) from None
    except RecursionError:
        raise InputError(f"{name}: it nests too deeply") from None


def _unfenced(text: str) -> str:
    """The module in a Markdown fence, on the lines that it had."""
    fences = [fence for fence in _FENCE.finditer(text) if _START.search(fence[2])]
    if not fences:
        return text
    lines = [text.count("\n", 0, fence.start(2)) for fence in fences]
    if len(fences) > 1:
        raise Refused("a second module starts here; put each in a file of its own", lines[1] + 1)
    return "\n" * lines[0] + fences[0][2]


def _runnable(module: Any) -> str:
    """It changes the module."""
    rewriting.drop_observers(module)
    rewriting.drop_foreign_attributes(module)
    for op in walk(module.operation):
        _check(op)
    main_of(module).attributes["sym_name"] = ir.StringAttr.get("main")
    return str(module.operation.get_asm(enable_debug_info=False))


def _check(op: Any) -> None:
    dialect, _, name = op.name.partition(".")
    if dialect not in _DIALECTS or not op.context.is_registered_operation(op.name):
        raise refused(op, f"{op.name} is no operation that XLA takes")
    if name in _NOT_TAKEN:
        raise refused(op, f"{op.name} {_NOT_TAKEN[name]}")
    if rewriting.is_callback(op):
        raise refused(op, f"{target_of(op)} calls a Python function that is not in the module; give the Python file")
    if op.name == "func.func" and not op.regions[0].blocks:
        raise refused(op, f"@{op.attributes['sym_name'].value} has no body")
    for value in op.results:
        if isinstance(getattr(value.type, "element_type", value.type), ir.OpaqueType):
            raise refused(op, f"{value.type} is no type that XLA takes")
