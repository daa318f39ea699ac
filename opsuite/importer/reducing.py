"""The modules that lie one edit from a given one. An edit may leave a module that is not valid, or no smaller.

An edit only takes the uses from operations. What then has none is swept away, but what had none before is spared,
because a fault may need dead code.
"""

import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from jaxlib.mlir import ir

from opsuite.cases.compiled import Grid
from opsuite.cases.module_text import ALIASING
from opsuite.errors import CaseError, require
from opsuite.importer.attributes import names_of, type_of
from opsuite.importer.parsing import callee_of, children, main_of, named, walk
from opsuite.importer.reader import RETURNS

T = TypeVar("T")
Edit = Callable[[], None]
_SPARED = "opsuite.spared"
_REDUCTIONS = ("reduce", "reduce_window", "select_and_scatter", "all_reduce", "reduce_scatter", "scatter", "sort")
_ZEROS = {"bool": "false", "float": "0.0", "complex": "(0.0, 0.0)"}
_SHAPE = re.compile(r"tensor<((?:\d+x)+)")
# A smaller number may just as well be that of an axis.
_LEAST_RESIZED = 5


def size_of(text: str) -> tuple[int, ...]:
    """What an edit must lower, the weightiest first. That it always falls is what makes reducing end."""
    operations = re.findall(r'(?m)^\s*(?:%\S+ = )?"?((?:\w+\.)?\w+)', text)
    computing = sum(not name.endswith(".constant") for name in operations)
    return computing, len(operations), Grid.declared_in(text).devices, sum(map(math.prod, _shapes(text))), len(text)


def _shapes(text: str) -> list[list[int]]:
    return [list(map(int, shape.split("x")[:-1])) for shape in _SHAPE.findall(text)]


def _stretches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """All of them, each half, each quarter and so on, from the end."""
    length = len(items)
    while length:
        for start in reversed(range(0, len(items), length)):
            yield items[start : start + length]
        length = 0 if length == 1 else math.ceil(length / 2)


def _is_used(value: Any) -> bool:
    return next(iter(value.uses), None) is not None


def _is_dead(op: Any) -> bool:
    return op.name not in RETURNS and not any(map(_is_used, op.results))


def _is_part_of_a_reduction(op: Any) -> bool:
    """Whether it lies in a combiner, or makes an initial value. With others the result would not be defined."""

    def reduces(other: Any) -> bool:
        return other.name.removeprefix("stablehlo.") in _REDUCTIONS

    scalars = (value for value in op.results if (type := type_of(value.type)) and not type.shape)
    users = [use.owner.operation for value in scalars for use in value.uses]
    is_spread = op.name.endswith(".constant") and any(map(_is_part_of_a_reduction, users))
    return reduces(op.parent) or any(map(reduces, users)) or is_spread


def _last(block: Any) -> Any:
    return list(block)[-1].operation


def _return(block: Any, values: Sequence[Any]) -> None:
    old = _last(block)
    with ir.InsertionPoint(old):
        ir.Operation.create(old.name, [], list(values))
    old.erase()


class Draft:
    """A parsed module, to which one of its `edits` is done. Its context must be the current one."""

    def __init__(self, module: Any):
        self._module = module
        self._main = main_of(module)
        self._block = self._main.regions[0].blocks[0]
        self._attributes = {
            "arg_attrs": self._listed("arg_attrs", len(self._block.arguments)),
            "res_attrs": self._listed("res_attrs", len(_last(self._block).operands)),
        }
        self._sizes: dict[int, int] = {}
        self.sources: list[int | None] = list(range(len(self._block.arguments)))
        """For each argument, its place before the edit."""
        for op in filter(_is_dead, self._operations()):
            op.attributes[_SPARED] = ir.UnitAttr.get()

    def edits(self) -> list[Edit]:
        """Boldest first. Each may raise `CaseError`."""
        ops = [op for op in self._operations() if op.name not in RETURNS and not _is_part_of_a_reduction(op)]
        computing = [op for op in ops if not op.name.endswith(".constant")]
        outermost = [op for op in ops if op.parent == self._main and op.results]
        own = [op for op in outermost if op.operands]
        unused = [index for index, value in enumerate(self._block.arguments) if not _is_used(value)]
        attributes = self._extra_attributes()
        names = dict.fromkeys(name for _, name in attributes)
        sizes = sorted({size for shape in _shapes(str(self._module)) for size in shape if size >= _LEAST_RESIZED})
        loops = [op for op in ops if op.name == "stablehlo.while"]
        editable = set(computing)
        regions = [[x for x in _inside(region) if x in editable] for op in ops for region in op.regions]
        kinds: list[tuple[Callable[[Any], None], Sequence[Any]]] = [
            (self._drop_attributes, [[each for each in attributes if each[1] == name] for name in names]),
            (self._resize, [dict.fromkeys(sizes, 2), *({size: new} for size in sizes[::-1] for new in (2, 3, 4))]),
            (self._drop_results, [*_stretches(range(len(self._attributes["res_attrs"])))]),
            (self._end_with, list(dict.fromkeys(stretch[0] for stretch in _stretches(own)))),
            (self._unspare, [*_stretches(list(filter(_is_dead, ops)))]),
            (self._bypass, [*_stretches(computing)]),
            (self._make_arguments, [*_stretches(outermost)]),
            (self._make_zeros, [*filter(None, regions), *_stretches(computing)]),
            (self._inline, [(op, block) for op in ops for block in self._blocks_run_by(op)]),
            (self._drop_carried, [(op, slots) for op in loops for slots in _stretches(range(len(op.results)))]),
            (self._drop_arguments, [*_stretches(unused)]),
            (self._drop_attributes, [*_stretches(attributes)]),
            (self._resize, [{size: size // 2} for size in sizes[::-1]]),
        ]
        return [functools.partial(edit, each) for edit, places in kinds for each in places]

    def text(self) -> str:
        """Once it is edited."""
        types = ([x.type for x in values] for values in (self._block.arguments, _last(self._block).operands))
        self._main.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(*types))
        for name, dictionaries in self._attributes.items():
            self._main.attributes[name] = ir.ArrayAttr.get(list(map(ir.DictAttr.get, dictionaries)))
        self._sweep()
        self._unspare(self._operations())
        text = str(self._module)
        # A size also stands in the limits of slices and loops.
        numbers = r"(?<![\w.%#+-])\d+(?![\d.])|(?<=\dx)\d+(?=x)"
        return re.sub(numbers, lambda found: str(self._sizes.get(int(found[0]), found[0])), text)

    def _operations(self) -> list[Any]:
        return [op for function in named(self._module, "func.func").values() for op in walk(function)]

    def _listed(self, name: str, count: int) -> list[dict[str, Any]]:
        if name not in self._main.attributes:
            return [{} for _ in range(count)]
        return [{entry.name: entry.attr for entry in each} for each in self._main.attributes[name]]

    def _sweep(self) -> None:
        for op in reversed(self._operations()):  # An operation goes before those that it uses, or lies in.
            if _is_dead(op) and _SPARED not in op.attributes:
                op.erase()
        while unnamed := self._unnamed_symbols():
            for op in unnamed:
                op.erase()

    def _unnamed_symbols(self) -> list[Any]:
        text = self._module.operation.get_asm(print_generic_op_form=True, large_elements_limit=1)
        used = {"main", *(bare or quoted for bare, quoted in re.findall(r'@(?:([\w.$]+)|"([^"]+)")', text))}
        symbols = named(self._module, "func.func") | named(self._module, "sdy.mesh")
        return [op for name, op in symbols.items() if name not in used]

    def _extra_attributes(self) -> list[tuple[Any, str]]:
        """Each with what holds it. Those that are no part of an operation's meaning have a dialect in their name."""
        found = [(each, name) for listed in self._attributes.values() for each in listed for name in each]
        for op in [self._module.operation, *walk(self._module.operation)]:
            found += [(op.attributes, name) for name in names_of(op) if "." in name and name != _SPARED]
        return found

    def _drop_attributes(self, attributes: Sequence[tuple[Any, str]]) -> None:
        for holder, name in attributes:
            del holder[name]

    def _resize(self, sizes: dict[int, int]) -> None:
        self._sizes = sizes

    def _drop_results(self, dropped: Sequence[int]) -> None:
        values = list(_last(self._block).operands)
        kept = [index for index in range(len(values)) if index not in dropped]
        require(kept, "a module needs a result")
        _return(self._block, [values[index] for index in kept])
        self._keep_results(kept)

    def _end_with(self, op: Any) -> None:
        _return(self._block, op.results)
        self._keep_results([])
        self._attributes["res_attrs"] = [{} for _ in op.results]

    def _keep_results(self, kept: list[int]) -> None:
        """A donation names its result by its place."""
        self._attributes["res_attrs"] = [self._attributes["res_attrs"][index] for index in kept]
        for attributes in self._attributes["arg_attrs"]:
            if ALIASING in attributes and (old := attributes.pop(ALIASING)).value in kept:
                attributes[ALIASING] = ir.IntegerAttr.get(old.type, kept.index(old.value))

    def _unspare(self, ops: Sequence[Any]) -> None:
        for op in ops:
            if _SPARED in op.attributes:
                del op.attributes[_SPARED]

    def _replace(self, ops: Sequence[Any], new: Callable[[Any, int], Any]) -> None:
        """`new` gets an operation and the place of one of its results."""
        for op in reversed(ops):
            for index, value in enumerate(op.results):
                if _is_used(value) and (other := new(op, index)) is not None:
                    value.replace_all_uses_with(other)
        self._unspare(ops)

    def _bypass(self, ops: Sequence[Any]) -> None:
        def operand(op: Any, index: int) -> Any:
            operands = list(op.operands)
            return next((x for x in [*operands[index:], *operands] if x.type == op.results[index].type), None)

        self._replace(ops, operand)

    def _make_arguments(self, ops: Sequence[Any]) -> None:
        inside = set(ops)

        def argument(op: Any, index: int) -> Any:
            if all(use.owner.operation in inside for use in op.results[index].uses):
                return None
            self.sources.append(None)
            self._attributes["arg_attrs"].append({})
            return self._block.add_argument(op.results[index].type, op.location)

        self._replace(ops, argument)

    def _make_zeros(self, ops: Sequence[Any]) -> None:
        def zeros(op: Any, index: int) -> Any:
            value = op.results[index]
            if not (type := type_of(value.type)):
                raise CaseError("only an array has zeros")
            # The bindings have no class for an attribute of complex numbers.
            text = f"stablehlo.constant dense<{_ZEROS.get(type.kind, '0')}> : {value.type}"
            source = ir.Module.parse(text)
            (constant,) = children(source.operation)
            return constant.clone(ir.InsertionPoint(op)).result

        self._replace(ops, zeros)

    def _blocks_run_by(self, op: Any) -> list[Any]:
        """Those that could stand in its place: what it calls, a loop's body, or a branch."""
        if callee := callee_of(op):
            return [named(self._module, "func.func")[callee].regions[0].blocks[0]]
        if op.name == "stablehlo.while":
            return [op.regions[1].blocks[0]]
        return [region.blocks[0] for region in op.regions] if op.name in ("stablehlo.case", "stablehlo.if") else []

    def _inline(self, place: tuple[Any, Any]) -> None:
        op, block = place
        callee = callee_of(op)
        require(not callee or [*map(callee_of, self._operations())].count(callee) == 1, "others call it too")
        for argument, operand in zip(block.arguments, op.operands):
            argument.replace_all_uses_with(operand)
        *body, last = (view.operation for view in block)
        for inner in body:
            inner.move_before(op)
        results = list(last.operands)
        _return(block, [])
        self._replace([op], lambda _, index: results[index])

    def _drop_carried(self, place: tuple[Any, Sequence[int]]) -> None:
        """These values of a loop stay what they were at its start."""
        loop, slots = place
        kept = [slot for slot in range(len(loop.results)) if slot not in slots]
        require(kept, "a loop needs a value")
        starts = list(loop.operands)
        attributes = {_SPARED: ir.UnitAttr.get()} if _SPARED in loop.attributes else {}
        with ir.InsertionPoint(loop):
            types = [starts[slot].type for slot in kept]
            new = ir.Operation.create(loop.name, types, [starts[slot] for slot in kept], attributes, regions=2)
        body = loop.regions[1].blocks[0]
        _return(body, [_last(body).operands[slot] for slot in kept])
        for source, target in zip(loop.regions, new.regions):
            for slot in reversed(slots):
                source.blocks[0].arguments[slot].replace_all_uses_with(starts[slot])
                source.blocks[0].erase_argument(slot)
            source.blocks[0].append_to(target)
        self._replace([loop], lambda _, slot: starts[slot] if slot in slots else new.results[kept.index(slot)])

    def _drop_arguments(self, dropped: Sequence[int]) -> None:
        for index in reversed(dropped):
            self._block.erase_argument(index)
            del self.sources[index], self._attributes["arg_attrs"][index]


def _inside(region: Any) -> list[Any]:
    """Its own operations, without the one that returns."""
    return [view.operation for block in region for view in block][:-1]
