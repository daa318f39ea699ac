"""Edits a module so that it says the same in what XLA's front door takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from opsuite.cases.compiled import Grid
from opsuite.importer.attributes import names_of
from opsuite.importer.parsing import children, declare, grid_of, named, refused, target_of, walk

_SHARDINGS = ("sdy.sharding", "mhlo.sharding")
_RESHARDING = ("sdy.sharding_constraint", "sdy.reshard", "Sharding", "xla.sdy.FuncResultSharding")
_MANUAL = ("sdy.manual_computation", "SPMDFullToShardShape", "xla.sdy.GlobalToLocalShape")


def undo_backend(module: Any) -> None:
    """Takes out fusions and bitcasts, which a backend puts in once it has chosen the layouts."""
    for op in reversed(list(walk(module.operation))):  # An inner one goes before the one that holds it.
        if op.name == "mhlo.fusion":
            _inline(op)
        elif op.name == "mhlo.bitcast" and _width(op.operands[0]) == _width(op.results[0]):
            _spell_bitcast(op)


def _width(value: Any) -> Any:
    """A complex type is as wide as only itself."""
    return getattr(value.type.element_type, "width", value.type.element_type)


def _replace(op: Any, values: Sequence[Any]) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


def _inline(fusion: Any) -> None:
    for argument, operand in zip(fusion.regions[0].blocks[0].arguments, fusion.operands):
        argument.replace_all_uses_with(operand)
    *body, last = children(fusion)
    for op in body:
        op.move_before(fusion)
    _replace(fusion, list(last.operands))


def _spell_bitcast(op: Any) -> None:
    """The same memory, read with another shape, layout and dtype."""
    type = op.results[0].type
    source = _outermost_first(op, "source_layout", op.operands[0].type.rank)
    result = _outermost_first(op, "result_layout", type.rank)
    in_memory = ir.RankedTensorType.get([type.shape[axis] for axis in result], op.operands[0].type.element_type)
    with ir.InsertionPoint(op), op.location:
        value = _transposed(op.operands[0], source)
        if value.type != in_memory:
            value = stablehlo.reshape(in_memory, value)
        value = _transposed(value, np.argsort(result).tolist())
        if value.type != type:
            value = stablehlo.bitcast_convert(type, value)
    _replace(op, [value])


def _transposed(value: Any, order: list[int]) -> Any:
    return value if order == sorted(order) else stablehlo.transpose(value, ir.DenseI64ArrayAttr.get(order))


def _outermost_first(op: Any, layout: str, rank: int) -> list[int]:
    return list(op.attributes[layout])[::-1] if layout in op.attributes else list(range(rank))


def is_callback(op: Any) -> bool:
    """Whether it calls a function of the Python process that lowered the module."""
    target = target_of(op)
    return target.startswith(("xla_python_", "xla_ffi_python_", "xla_ffi_partitioned_python_", "xla_buffer_python_"))


def drop_observers(module: Any) -> None:
    """Takes out what only looks at values: the checks of a test program, and callbacks such as `jax.debug.print`."""
    for op in list(walk(module.operation)):
        is_observer = target_of(op).startswith("check.") or is_callback(op)
        if is_observer and not any(list(result.uses) for result in op.results):
            op.erase()


def drop_foreign_attributes(module: Any) -> None:
    """Takes out the attributes of dialects that JAX does not have. They mean nothing to XLA."""
    for op in [module.operation, *walk(module.operation)]:
        for name in names_of(op):
            if name in ("arg_attrs", "res_attrs"):
                op.attributes[name] = ir.ArrayAttr.get([_own_entries(each) for each in op.attributes[name]])
            elif name != "value" and _is_foreign(op.attributes[name]):
                del op.attributes[name]


def drop_shardings(module: Any) -> None:
    """Makes it a module for one device. Raises `Refused` where it says itself what each device computes."""
    for op in list(walk(module.operation)):
        if target_of(op) in _MANUAL:
            raise refused(op, "a shard_map has no unsharded form; compare it with a file that does without")
        if target_of(op) in _RESHARDING:
            _replace(op, list(op.operands))
            continue
        for name in names_of(op):
            if name in ("arg_attrs", "res_attrs"):
                kept = ({x.name: x.attr for x in each if x.name not in _SHARDINGS} for each in op.attributes[name])
                op.attributes[name] = ir.ArrayAttr.get(list(map(ir.DictAttr.get, kept)))
            elif name in _SHARDINGS:
                del op.attributes[name]
    for mesh in named(module, "sdy.mesh").values():
        mesh.erase()
    declare(module, Grid(grid_of(module).replicas))


def _own_entries(dictionary: Any) -> Any:
    return ir.DictAttr.get({entry.name: entry.attr for entry in dictionary if not _is_foreign(entry.attr)})


def _is_foreign(attribute: Any) -> bool:
    if isinstance(attribute, ir.ArrayAttr):
        return any(map(_is_foreign, attribute))
    if isinstance(attribute, ir.DictAttr):
        return any(_is_foreign(entry.attr) for entry in attribute)
    return attribute.typeid == ir.Attribute.parse("#foreign.attribute").typeid
