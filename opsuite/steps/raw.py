"""Spells a StableHLO operation itself, for the forms of it that no function of JAX lowers to."""

from collections.abc import Iterable, Mapping, Sequence

from opsuite.program.step import call, dtype_source, listed
from opsuite.program.types import Type

NAME = "stablehlo_operation"
DEFINITION = f"""\
def {NAME}(name, operands, types, body=None, **attributes):
    from jax.extend.core import Primitive
    from jax.interpreters import mlir
    def lower(context, *values):
        results = [mlir.ir.RankedTensorType.get(x, mlir.dtype_to_ir_type(np.dtype(dtype))) for x, dtype in types]
        parsed = {{key: mlir.ir.Attribute.parse(text) for key, text in attributes.items()}}
        op = mlir.ir.Operation.create(name, results, values, parsed, regions=1 if body else 0)
        if body:  # It takes one element of each operand, and gives one of each result.
            scalars = [mlir.ir.RankedTensorType.get((), x.type.element_type) for x in values]
            block = op.regions[0].blocks.append(*scalars)
            ins = [jax.core.ShapedArray((), x.dtype) for x in operands]
            outs = [jax.core.ShapedArray((), dtype) for _, dtype in types]
            with mlir.ir.InsertionPoint(block):
                given = mlir.lower_fun(body)(context.replace(avals_in=ins, avals_out=outs), *block.arguments)
                mlir.ir.Operation.create("stablehlo.return", [], given)
        return op.results
    primitive = Primitive(name)
    primitive.multiple_results = True
    primitive.def_abstract_eval(lambda *_: [jax.core.ShapedArray(*type) for type in types])
    mlir.register_lowering(primitive, lower)
    return jax.jit(primitive.bind)(*operands)"""
"""What a script must hold to run the source that `operation` gives. JAX can neither differentiate nor map it."""


def operation(
    name: str,
    operands: Sequence[str],
    results: Type | Sequence[Type],
    attributes: Mapping[str, str],
    body: str | None = None,
) -> str:
    """The attributes are in MLIR's syntax."""
    quoted = {key: repr(text) for key, text in attributes.items()}
    if isinstance(results, Type):
        return operation(name, operands, [results], attributes, body) + "[0]"
    types = listed(f"({type.shape}, {dtype_source(type.dtype)})" for type in results)
    return call(NAME, repr(name), listed(operands), types, body=body, **quoted)


def array(element: str, values: Iterable[int]) -> str:
    spelt = ", ".join(str(value).lower() for value in values)
    return f"array<{element}: {spelt}>" if spelt else f"array<{element}>"
