"""Edits a copy of a module so that its intermediate values are results too.

Every operation stays where it was. A barrier follows each exposed value, so that the next operation gets that very
value, and not one that a fusion has worked out anew. A loop keeps the values of some turns in buffers that it carries.
"""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from opsuite.importer.attributes import names_of
from opsuite.importer.listing import Body, Branch, Call, Item, Listing, Loop, ShardMap, numbered
from opsuite.importer.parsing import callee_of, main_of, named, walk

Key = tuple[int, ...]
"""The numbers of the items around a value, and then its own."""
TURNS = -1
"""In a key, in place of a value: how many turns the innermost loop took."""
_DONATION = ("tf.aliasing_output", "jax.buffer_donor")


@dataclasses.dataclass(frozen=True)
class Exposure:
    fenced: Collection[int]
    """The values that a barrier follows."""
    returned: Collection[int]
    turns: Mapping[Loop, Sequence[int]]
    """Those that each loop keeps, in order. Its values gain a first axis for them and for the latest other."""


def expose(module: Any, listing: Listing, exposure: Exposure) -> list[Key]:
    """Changes the module. Returns the key of each result that follows its own."""
    with module.context, ir.Location.unknown():
        main = main_of(module)
        if "arg_attrs" in main.attributes:
            kept = ({x.name: x.attr for x in each if x.name not in _DONATION} for each in main.attributes["arg_attrs"])
            main.attributes["arg_attrs"] = ir.ArrayAttr.get(list(map(ir.DictAttr.get, kept)))
        keys = list(_Exposer(module, listing, exposure).function(main, listing.main))
        _mend_calls(module)
    return keys


def _mend_calls(module: Any) -> None:
    """Those in a loop's condition or a `shard_map` may share a function that has gained results."""
    functions = named(module, "func.func")
    for old in [op for op in walk(module.operation) if op.name == "func.call"]:
        types = ir.TypeAttr(functions[str(callee_of(old))].attributes["function_type"]).value.results
        if len(types) > len(old.results):
            _replaced(old, types[len(old.results) :], ())


def _replaced(old: Any, types: Sequence[Any], operands: Sequence[Any]) -> Any:
    """Puts an operation with more results and operands in the old one's place."""
    attributes = {name: old.attributes[name] for name in names_of(old) if not name.endswith(".sharding")}
    results = [*(value.type for value in old.results), *types]
    with ir.InsertionPoint(old), old.location:
        new = ir.Operation.create(old.name, results, [*old.operands, *operands], attributes, regions=len(old.regions))
    for source, target in zip(old.regions, new.regions):
        source.blocks[0].append_to(target)
    for before, after in zip(old.results, new.results):
        before.replace_all_uses_with(after)
    old.erase()
    return new


class _Exposer:
    def __init__(self, module: Any, listing: Listing, exposure: Exposure):
        """A value within a `shard_map` is exposed on all devices or on none, under the first one's number."""
        self._turns = exposure.turns
        self._fenced = {number % listing.stride for number in exposure.fenced}
        self._returned = {number % listing.stride for number in exposure.returned}
        self._ops, self._values = numbered(module)
        self._functions = named(module, "func.func")
        self._added: dict[Body, dict[Key, Any]] = {}

    def function(self, op: Any, body: Body) -> dict[Key, Any]:
        """The type of each result that it gains."""
        if body not in self._added:
            exposed = self._body(body)
            types = [value.type for value in exposed.values()]
            _return_too(op.regions[0].blocks[0], list(exposed.values()))
            signature = ir.TypeAttr(op.attributes["function_type"]).value
            op.attributes["function_type"] = ir.TypeAttr.get(
                ir.FunctionType.get(signature.inputs, [*signature.results, *types])
            )
            if "res_attrs" in op.attributes:
                op.attributes["res_attrs"] = ir.ArrayAttr.get(
                    [*op.attributes["res_attrs"], *[ir.DictAttr.get({})] * len(types)]
                )
            self._added[body] = dict(zip(exposed, types))
        return self._added[body]

    def _body(self, body: Body) -> dict[Key, Any]:
        exposed: dict[Key, Any] = {(x,): self._values[x] for x in body.arguments if x in self._returned}
        for item in body.items:
            inner = self._within(item)
            exposed |= {(item.number, *key): value for key, value in inner.items()}
            for number in item.results:
                if number in self._fenced:
                    self._fence(item, number)
                if number in self._returned:
                    exposed[number,] = self._values[number]
        return exposed

    def _within(self, item: Item) -> dict[Key, Any]:
        match item:
            case ShardMap():
                return self._shard_map(item)
            case Call():
                op = self._ops[item.number]
                added = self.function(self._functions[str(callee_of(op))], item.function)
                return dict(zip(added, self._with_results(item, list(added.values())))) if added else {}
            case Loop():
                return self._loop(item)
            case Branch():
                return self._branch(item)
        return {}

    def _fence(self, item: Item, number: int) -> None:
        value = self._values[number]
        op = self._ops[item.number]
        with ir.InsertionPoint(op), op.location:
            barrier = ir.Operation.create("stablehlo.optimization_barrier", [value.type], [value])
        barrier.move_after(op)
        value.replace_all_uses_except(barrier.result, barrier)
        self._values[number] = barrier.result

    def _with_results(self, item: Item, types: Sequence[Any], operands: Sequence[Any] = ()) -> list[Any]:
        """Gives the item's operation more results and operands. Returns those results."""
        new = _replaced(self._ops[item.number], types, operands)
        self._ops[item.number] = new
        own = [number for number in item.results if number < len(self._values)]
        for number, value in zip(own, new.results):
            self._values[number] = value
        return list(new.results)[len(own) :]

    def _shard_map(self, item: ShardMap) -> dict[Key, Any]:
        """Its values gain a first axis for the devices."""
        exposed = self._body(item.function)
        if not exposed:
            return {}
        op = self._ops[item.number]
        block = op.regions[0].blocks[0]
        with ir.InsertionPoint.at_block_terminator(block):
            pieces = [stablehlo.reshape(_stacked(1, value), value) for value in exposed.values()]
        _return_too(block, pieces)
        shardings = "".join(f", <{item.stacking}{', {}' * value.type.rank}]>" for value in exposed.values())
        own = str(op.attributes["out_shardings"]).removesuffix("]>")
        op.attributes["out_shardings"] = ir.Attribute.parse(f"{own}{shardings}]>")
        return dict(zip(exposed, self._with_results(item, [_stacked(item.devices, x) for x in exposed.values()])))

    def _branch(self, item: Branch) -> dict[Key, Any]:
        each = [self._body(body) for body in item.branches]
        types = {key: value.type for exposed in each for key, value in exposed.items()}
        if not types:
            return {}
        for region, exposed in zip(self._ops[item.number].regions, each):
            with ir.InsertionPoint.at_block_terminator(region.blocks[0]):
                values = [exposed[key] if key in exposed else _zeros(type) for key, type in types.items()]
            _return_too(region.blocks[0], values)
        return dict(zip(types, self._with_results(item, list(types.values()))))

    def _loop(self, item: Loop) -> dict[Key, Any]:
        exposed = self._body(item.body)
        if item not in self._turns:
            return {}
        op = self._ops[item.number]
        turns = self._turns[item]
        with ir.InsertionPoint(op):
            types = (_stacked(len(turns) + 1, value) for value in exposed.values())
            state = [_integers(0), _integers(0), *map(_zeros, types)]
        condition, body = (region.blocks[0] for region in op.regions)
        for value in state:
            condition.add_argument(value.type, op.location)
        turn, kept, *buffers = (body.add_argument(value.type, op.location) for value in state)
        with ir.InsertionPoint.at_block_terminator(body):
            wanted = stablehlo.dynamic_slice(_integers([*turns, -1]), [kept], ir.DenseI64ArrayAttr.get([1]))
            equal = stablehlo.ComparisonDirectionAttr.get("EQ")
            is_kept = stablehlo.compare(stablehlo.reshape(turn.type, wanted), turn, equal)
            slot = stablehlo.select(is_kept, kept, _integers(len(turns)))
            counts = [stablehlo.add(turn, _integers(1)), stablehlo.add(kept, stablehlo.convert(kept.type, is_kept))]
            written = [_written(buffer, value, slot) for buffer, value in zip(buffers, exposed.values())]
        _return_too(body, [*counts, *written])
        count, _, *filled = self._with_results(item, [value.type for value in state], state)
        return {(TURNS,): count, **dict(zip(exposed, filled))}


def _return_too(block: Any, values: Sequence[Any]) -> None:
    last = list(block)[-1].operation
    with ir.InsertionPoint(last), last.location:
        ir.Operation.create(last.name, [], [*last.operands, *values])
    last.erase()


def _integers(values: int | Sequence[int]) -> Any:
    return stablehlo.constant(ir.DenseElementsAttr.get(np.array(values, np.int32)))


def _stacked(count: int, value: Any) -> Any:
    return ir.RankedTensorType.get([count, *value.type.shape], value.type.element_type)


def _zeros(type: Any) -> Any:
    zero = stablehlo.convert(ir.RankedTensorType.get([], type.element_type), _integers(0))
    return stablehlo.broadcast_in_dim(type, zero, ir.DenseI64ArrayAttr.get([]))


def _written(buffer: Any, value: Any, slot: Any) -> Any:
    piece = stablehlo.reshape(_stacked(1, value), value)
    return stablehlo.dynamic_update_slice(buffer, piece, [slot, *[_integers(0)] * value.type.rank])
