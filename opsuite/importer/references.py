"""Reads a function of plain JAX as steps."""

import dataclasses
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.interpreters import mlir
from jaxlib.mlir import ir

from opsuite.errors import CaseError, InputError, require
from opsuite.importer import module as importer
from opsuite.importer.tracing import in_64_bit_mode
from opsuite.internals import lowered_with_rules, module_arguments
from opsuite.ops.kernel.step import Reference
from opsuite.program.block import Block
from opsuite.program.constant import literal
from opsuite.program.dtypes import DTYPES
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Evaluation
from opsuite.program.graph import Node, Program
from opsuite.program.promises import Device
from opsuite.program.types import Type
from opsuite.steps.functions import Exponential
from opsuite.steps.opaque import Opaque
from opsuite.steps.reductions import Reduce


class Unreadable(InputError):
    """It has an operation that cannot be evaluated."""


def has_64_bits(types: Sequence[Type]) -> bool:
    return any(type.dtype in ("float64", "complex128", "int64", "uint64") for type in types)


def structure_of(results: Any) -> tuple[bool, tuple[str, ...]]:
    """The `bare` and the `keys` of a `Reference`."""
    is_named = isinstance(results, dict) and all(type(key) is str for key in results)
    return jax.tree.structure(results).num_nodes == 1, tuple(sorted(results)) if is_named else ()


def read(function: Callable[..., Any], types: Sequence[Type], gradient: int | None = None) -> Reference:
    """Raises whatever `function` raises, and `Unreadable`."""
    with in_64_bit_mode(has_64_bits(types)):
        traced = _traced(function, types)
        reference = Reference(_steps(traced, types), *structure_of(traced.out_info))
        if gradient is None:
            return reference
        cotangents = [type for type in reference.steps.result_types if type.inexact]
        require(types[gradient].inexact, "only floats have a gradient")
        if not cotangents:
            raise InputError("it returns no float, and so has no gradient")
        # Our own derivative knows where a maximum has none. Only JAX's knows of rules that lowering drops.
        if not re.search(r"\b(stop_gradient|custom_[jv][vj]p_call)", str(traced.jaxpr)):
            try:
                reference.program(gradient)
                return dataclasses.replace(reference, shifts=_shifts(reference.steps.program))
            except CaseError:
                pass

        pulled = pulled_back(function, len(types), gradient)
        steps = _steps(_traced(pulled, [*types, *cotangents]), [*types, *cotangents])
        return dataclasses.replace(reference, steps=steps, differentiated=True, primal=reference.steps)


def pulled_back(function: Callable[..., Any], count: int, gradient: int) -> Callable[..., Any]:
    """JAX's gradient. It takes the `count` arguments, and then a cotangent for each float result."""

    def pulled(*arrays: Any) -> Any:
        def floats(varying: Any) -> list[Any]:
            results = jax.tree.leaves(function(*arrays[:gradient], varying, *arrays[gradient + 1 : count]))
            return [x for x in results if jax.numpy.issubdtype(x.dtype, jax.numpy.inexact)]

        results, pull = jax.vjp(floats, arrays[gradient])
        return pull([cotangent.astype(x.dtype) for x, cotangent in zip(results, arrays[count:])])[0]

    return pulled


def _shifts(program: Program) -> tuple[int, ...]:
    """The places of the maxima that can be moved without moving any result."""
    maxima = [
        x for x in program.nodes if isinstance(x.step, Reduce) and x.step.combiner == "maximum" and x.type.inexact
    ]
    if not maxima or not any(isinstance(node.step, Exponential) for node in program.nodes):
        return ()
    random = np.random.default_rng(0)
    inputs = {
        x: Enclosure.of(random.normal(size=x.type.shape) if x.type.inexact else np.ones(x.type.shape), x.type.dtype)
        for x in program.arguments
    }

    def walk(values: dict[Node, Enclosure]) -> dict[Node, Enclosure]:
        Evaluation(Device()).extend(program.nodes, values)
        return values

    def only_shifts(node: Node) -> bool:
        moved = walk(inputs | {node: dataclasses.replace(plain[node], value=plain[node].value + 0.375)})
        pairs = [(moved[x].value, plain[x].value) for x in program.outputs]
        return all(np.isfinite(a).any() and np.allclose(a, b, 1e-9, 1e-12, equal_nan=True) for a, b in pairs)

    plain = walk(dict(inputs))
    return tuple(program.nodes.index(node) for node in maxima if only_shifts(node))


def _traced(function: Callable[..., Any], types: Sequence[Type]) -> Any:
    # A function of its own, so that JAX's caches let go of each trace.
    return jax.jit(lambda *arrays: function(*arrays)).trace(
        *(jax.ShapeDtypeStruct(type.shape, DTYPES[type.dtype].numpy) for type in types)
    )


@functools.cache
def _whole_functions() -> tuple[tuple[Any, Callable[..., Any]], ...]:
    """Rules that keep a function as one operation. The polynomial that JAX has for it may have no useful bound."""

    def operation(name: str) -> Callable[..., Any]:
        return lambda _, x, **__: ir.Operation.create(name, [x.type], [x]).results

    def best(sign: int, x: Any, axes: Sequence[int], index_dtype: Any) -> Any:
        if sign > 0:
            keys = x
        elif jax.numpy.issubdtype(x.dtype, jax.numpy.floating):
            keys = -x
        else:
            keys = ~x
        return lax.top_k(jax.numpy.moveaxis(keys, axes[0], -1), 1)[1][..., 0].astype(index_dtype)

    rules = {lax.erfc_p: "chlo.erfc", lax.erf_inv_p: "chlo.erf_inv", lax.logistic_p: "stablehlo.logistic"}
    sides = {lax.argmax_p: 1, lax.argmin_p: -1}
    return (
        *((primitive, operation(name)) for primitive, name in rules.items()),
        *((primitive, mlir.lower_fun(functools.partial(best, sign), False)) for primitive, sign in sides.items()),
    )


def _steps(traced: Any, types: Sequence[Type]) -> Block:
    # For an accelerator, JAX would call libraries where for a CPU it spells things out.
    lowered = lowered_with_rules(traced, "cpu", _whole_functions())
    program = Program()
    imported = importer.read(lowered.compiler_ir("stablehlo"))
    arguments = list(map(program.fresh, types))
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
            raise Unreadable(f"opsuite cannot evaluate its {node.step.reason}; write it in other operations")
    return steps
