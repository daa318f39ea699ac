"""Reads a function of plain JAX as steps."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import jax

from opsuite.errors import CaseError, InputError, require
from opsuite.importer import module as importer
from opsuite.ops.kernel.step import Reference
from opsuite.program.block import Block
from opsuite.program.constant import literal
from opsuite.program.dtypes import DTYPES
from opsuite.program.graph import Program
from opsuite.program.types import Type
from opsuite.runner.executable import in_64_bit_mode, module_arguments
from opsuite.steps.opaque import Opaque


def read(function: Callable[..., Any], types: Sequence[Type], gradient: int | None = None) -> Reference:
    """Raises whatever `function` raises, and `InputError` where it has an operation that cannot be evaluated."""
    with in_64_bit_mode(any(type.dtype in ("float64", "complex128", "int64", "uint64") for type in types)):
        traced = _traced(function, types)
        bare = jax.tree.structure(traced.out_info).num_nodes == 1
        reference = Reference(_steps(traced, types), bare)
        if gradient is None:
            return reference
        cotangents = [type for type in reference.steps.result_types if type.inexact]
        require(types[gradient].inexact and cotangents, "only floats have a gradient")
        # Our own derivative knows where a maximum has none. Only JAX's knows of rules that lowering drops.
        if not re.search(r"\b(stop_gradient|custom_[jv][vj]p_call)", str(traced.jaxpr)):
            try:
                reference.program(gradient)
                return reference
            except CaseError:
                pass

        def pulled_back(*arrays: Any) -> Any:
            def floats(varying: Any) -> list[Any]:
                results = jax.tree.leaves(function(*arrays[:gradient], varying, *arrays[gradient + 1 : len(types)]))
                return [x for x in results if jax.numpy.issubdtype(x.dtype, jax.numpy.inexact)]

            return jax.vjp(floats, arrays[gradient])[1](list(arrays[len(types) :]))[0]

        return Reference(_steps(_traced(pulled_back, [*types, *cotangents]), [*types, *cotangents]), bare, True)


def _traced(function: Callable[..., Any], types: Sequence[Type]) -> Any:
    # A function of its own, so that JAX's caches let go of each trace.
    return jax.jit(lambda *arrays: function(*arrays)).trace(
        *(jax.ShapeDtypeStruct(type.shape, DTYPES[type.dtype].numpy) for type in types)
    )


def _steps(traced: Any, types: Sequence[Type]) -> Block:
    # For an accelerator, JAX would call libraries where for a CPU it spells things out.
    lowered, program = traced.lower(lowering_platforms=("cpu",)), Program()
    imported, arguments = importer.read(lowered.compiler_ir("stablehlo")), list(map(program.fresh, types))
    sources = [*module_arguments(lowered, range(len(types))), *imported.given.values()]
    operands = [
        arguments[source] if isinstance(source, int) else literal(program, source, node.type)
        for source, node in zip(sources, imported.program.arguments, strict=True)
    ]
    program.outputs = program.call(imported.program, *operands)
    if not program.outputs:
        raise InputError("it returns no array")
    steps = Block.of(program)
    for node in steps.program.everywhere():
        if isinstance(node.step, Opaque):
            raise InputError(f"opsuite cannot evaluate its {node.step.reason}; write it in other operations")
    return steps
