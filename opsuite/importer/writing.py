"""Puts a new `main` around a module's own, which gives it constants for arguments."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func, stablehlo

from opsuite.importer.parsing import main_of, parsed
from opsuite.importer.tracing import in_64_bit_mode


def with_constants(text: str, sources: Sequence[Any]) -> str:
    """JAX passes large constants as arguments, where a compiler could not fold them.

    `sources` has for each argument the place that it keeps among the arguments, or else its constant.
    """
    if all(isinstance(source, int) for source in sources):
        return text
    with _wrapping(text) as (module, inner):

        @func.FuncOp.from_py_func(*(type for type, x in zip(inner.type.inputs, sources) if isinstance(x, int)))
        def main(*arguments: Any) -> Any:
            operands = [arguments[x] if isinstance(x, int) else mlir.ir_constant(np.asarray(x)) for x in sources]
            return func.CallOp(inner, operands).results

        return str(module)


def self_checking(text: str, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> str:
    """It takes no arguments and checks its results, as StableHLO's own test data does."""
    with _wrapping(text) as (module, inner):

        @func.FuncOp.from_py_func()
        def main() -> Any:
            results = func.CallOp(inner, list(map(mlir.ir_constant, inputs))).results
            for result, output in zip(results, outputs, strict=True):
                compared = [result, mlir.ir_constant(output)]
                stablehlo.CustomCallOp([], compared, "check.expect_eq", has_side_effect=ir.BoolAttr.get(True))
            return results

        return str(module)


@contextlib.contextmanager
def _wrapping(text: str) -> Iterator[tuple[Any, Any]]:
    """The module, and what was its `main`. A function that is made meanwhile comes first in it."""
    with parsed(text) as module, in_64_bit_mode(True):
        symbols = ir.SymbolTable(module.operation)
        inner = main_of(module).opview
        name = "computation"
        while name in symbols:  # It may have been wrapped before.
            name += "_of"
        symbols.set_symbol_name(inner, name)
        inner.sym_visibility = ir.StringAttr.get("private")
        with ir.InsertionPoint.at_block_begin(module.body):
            yield module, inner
