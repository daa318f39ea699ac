"""Doubles the last element of every float result of one operation, if that has eight elements or more."""

import numpy as np
from jax._src import compiler
from jax._src.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

_LEAST = 8


def _factors(shape: tuple[int, ...]) -> np.ndarray:
    factors = np.ones(shape, np.float32)
    factors.flat[-1] = 2
    return factors


def in_the_compiler(name: str) -> None:
    """`name` is StableHLO's. The module that JAX shows stays right."""
    compile = compiler.backend_compile_and_load

    def spoil(op: ir.Operation) -> ir.WalkResult:
        type = op.results[0].type if op.name == f"stablehlo.{name}" else None
        if type and isinstance(type.element_type, ir.F32Type) and np.prod(type.shape) >= _LEAST:
            with ir.InsertionPoint.after(op), op.location:
                wrong = stablehlo.multiply(op.results[0], mlir.ir_constant(_factors(tuple(type.shape))))
            op.results[0].replace_all_uses_except(wrong, wrong.owner.operation)
        return ir.WalkResult.ADVANCE

    def compile_wrongly(backend, module: ir.Module, *args, **kwargs):
        with module.context:
            copy = ir.Module.parse(mlir.module_to_bytecode(module))
            copy.operation.walk(spoil)
        return compile(backend, copy, *args, **kwargs)

    compiler.backend_compile_and_load = compile_wrongly
