"""The convolutions, dots and broadcasts in HLO text, also where they have become library calls.

XLA's own parser wants a whole valid module of its own release, and may abort. This one reads only the
instructions that it needs, so it also takes fragments and the output of other releases.
"""

import contextlib
import functools
import re
from collections.abc import Iterator

from opsuite.cases.case import Case
from opsuite.errors import CaseError, require
from opsuite.formats.base import Entry
from opsuite.formats.xla import library_calls, operations
from opsuite.formats.xla.operations import Found, Inexpressible, Sliding
from opsuite.formats.xla.syntax import Excerpt, closing, integer, integers
from opsuite.program.types import Type

_SHAPE = r"[a-z]\w*+\[[^][]*+\](?:\s*+\{[^{}]*+\})?"
_TUPLE = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\))*+\)"
_NAME = r"[\w.-]++"
_UNNAMED = rf"(?=(?:{_SHAPE}|{_TUPLE}) (?:custom-call|convolution|dot)\()"
"""An error message may print an instruction without its name."""
_INSTRUCTION = re.compile(
    rf"(?<![\w.-])(?=[\w.(-])(?:(?P<name>{_NAME})\s*+=\s*+|(?<!\(){_UNNAMED})"
    rf"(?P<shape>{_SHAPE}|(?=\(+\s*+(?:\w++\[|\))){_TUPLE})?\s*+(?P<opcode>[a-z][\w-]*+)\("
)
_AFTER_SHAPE = re.compile(r"[]})]\s*+[a-z][\w-]*+\(")
"""Far quicker to look for than an instruction."""
_OPERANDS = re.compile(_TUPLE)
_ITEM = re.compile(rf"{_INSTRUCTION.pattern}|[{{}}]")
_OPERAND = re.compile(rf"\s*+(?P<shape>{_SHAPE})?\s*+%?(?P<name>{_NAME})?(?:\([^()]*\))?\s*+(?:,|$)")
_ATTRIBUTE = re.compile(r"\s*+,\s*+([\w-]++)\s*+=\s*+([^\s,{}]*+)")
_OPERAND_COUNTS = {"convolution": 2, "dot": 2, "broadcast": 1}
_LIBRARY_CALLS = (*library_calls.CONVOLUTIONS, *library_calls.DOTS)
_PLUMBING = ("parameter", "tuple", "get-tuple-element", "call")
_ACCOUNTED_FOR = {
    *("lhs_contracting_dims", "rhs_contracting_dims", "lhs_batch_dims", "rhs_batch_dims", "operand_precision"),
    *("algorithm", "window", "dim_labels", "feature_group_count", "batch_group_count", "dimensions", "sharding"),
    *("metadata", "custom_call_target", "backend_config", "api_version", "output_to_operand_aliasing"),
}

Shapes = dict[str, str | None]
"""The stated shape of each instruction."""


def first_instruction(text: str) -> re.Match[str] | None:
    """Only its shape tells an instruction from a line of Python."""
    if not _AFTER_SHAPE.search(text):
        return None
    return next((found for found in _INSTRUCTION.finditer(text) if found["shape"]), None)


def read(text: Excerpt, earlier: Shapes) -> Iterator[Entry]:
    """`earlier` has the instructions outside any braces, and gains those of this text."""
    scopes = [earlier]
    for item in _ITEM.finditer(text.code):
        if item[0] == "{":
            scopes.append({})
        elif item[0] == "}":
            scopes[1:] = scopes[1:-1]
        elif item["shape"] or len(scopes) > 1 or earlier:
            name = _operation(text.code, item)
            where = text.where(item.start())
            if name in _OPERAND_COUNTS or name in _LIBRARY_CALLS:
                translate = functools.partial(_instruction, name, text.code, item, scopes)
                yield from operations.entries(name, where, text.label(item.start(), item["name"] or name), translate)
            elif name not in _PLUMBING:
                yield operations.other(name, where)
            scopes[-1][item["name"]] = item["shape"]


def _operation(code: str, head: re.Match[str]) -> str:
    """The opcode, or a custom call's target."""
    if head["opcode"] == "custom-call" and (operands := _OPERANDS.match(code, head.end() - 1)):
        with contextlib.suppress(CaseError):
            attributes = _attributes(code, operands.end())
            if target := re.match(r'"([^"]+)"', attributes.get("custom_call_target", "")):
                return target[1]
    return head["opcode"]


def _instruction(name: str, code: str, head: re.Match[str], scopes: list[Shapes]) -> Found:
    end = closing(code, head.end() - 1)
    count = _OPERAND_COUNTS.get(name, 2)
    shapes = _operand_shapes(code[head.end() : end - 1], scopes)
    require(len(shapes) >= count, f"needs {count} operands, not {len(shapes)}")
    if len(shapes) > count and name not in _LIBRARY_CALLS:
        raise Inexpressible("it has operands for sparsity or scaling")
    operands = [_type(shape) for shape in shapes]
    attributes = _attributes(code, end)
    # A library call gives its result first, and then its workspace.
    stated = re.search(_SHAPE, head["shape"] or "")
    result = _type(stated[0]) if stated else None
    if not all(map(_row_major, [*shapes, stated[0] if stated else ""])):
        yield operations.LAYOUT_DROPPED
    yield from (f"the attribute {key:.40} is ignored" for key in attributes if key not in _ACCOUNTED_FOR)

    def axes(key: str) -> tuple[int, ...]:
        return tuple(integers(attributes.get(key, "")))

    config = library_calls.Config(attributes.get("backend_config", ""))
    if name == "dot":
        summed = axes("lhs_contracting_dims"), axes("rhs_contracting_dims")
        batch = axes("lhs_batch_dims"), axes("rhs_batch_dims")
        yield from operations.dot(operands[0], operands[1], result, (summed, batch), _precision(attributes))
    elif name == "convolution":
        yield from _convolution(operands[0], operands[1], result, attributes)
    elif not result:
        raise CaseError("the result's shape is missing")
    elif name == "broadcast":
        yield from operations.broadcast(operands[0], result, axes("dimensions"))
    elif name in library_calls.DOTS:
        yield from library_calls.dot(name, operands, result, config)
    else:
        for item in _convolution(*library_calls.forward_arrays(name, operands, result), attributes):
            yield from library_calls.convolution(name, item, operands, config) if isinstance(item, Case) else [item]


def _convolution(lhs: Type, rhs: Type, result: Type | None, attributes: dict[str, str]) -> Found:
    specs = operations.axis_labels(re.split("_|->", attributes.get("dim_labels", "")))
    groups = integer(attributes.get("feature_group_count", "1")), integer(attributes.get("batch_group_count", "1"))
    sizes, sliding = _window(attributes.get("window", ""))
    yield from operations.convolution(lhs, rhs, result, specs, sliding, groups, _precision(attributes))
    kernel = [rhs.shape[axis] for axis in specs[1][2:]]
    require(sizes == kernel, f"the window's size is {sizes}, but the kernel's {kernel}")


def _precision(attributes: dict[str, str]) -> list[str]:
    if attributes.get("algorithm", "unset") != "unset":
        return [attributes["algorithm"].removeprefix("dot_").upper()]
    return re.findall(r"\w+", attributes.get("operand_precision", "").lower())


def _operand_shapes(text: str, scopes: list[Shapes]) -> list[str]:
    shapes = []
    position = 0
    while position < len(text):
        operand = _OPERAND.match(text, position)
        if not operand:
            raise CaseError(f"cannot read the operands {text!r:.80}")
        position = operand.end()
        name = operand["name"]
        shape = operand["shape"]
        if not shape:
            known = next((scope for scope in reversed(scopes) if name in scope), None)
            if known is None and len(scopes) == 1:
                raise Inexpressible("it is quoted without its operands' shapes; dump the module with --xla_dump_to")
            if known is None or (known[name] or "").startswith("("):
                raise CaseError(f"the operand {name!r:.60} is not defined as an array before its use")
            shape = known[name]
        if not shape:
            raise Inexpressible("the text leaves an operand's shape to be inferred")
        shapes.append(shape)
    return shapes


def _attributes(code: str, position: int) -> dict[str, str]:
    """The attributes that start at `position`, each without its outer braces."""
    found = {}
    while attribute := _ATTRIBUTE.match(code, position):
        name = attribute[1]
        value = attribute[2]
        position = attribute.end()
        if not value and code.startswith("{", position):
            position = closing(code, position)
            value = code[attribute.end() + 1 : position - 1]
        found[name] = value
    return found


def _type(shape: str) -> Type:
    element, sizes = shape[: shape.index("]")].split("[")
    if "?" in sizes or "<=" in sizes:
        raise Inexpressible("a size is dynamic")
    return operations.array(integers(sizes), element)


def _row_major(shape: str) -> bool:
    axes, _, details = shape.partition("{")[2].rstrip("}").partition(":")
    order = integers(axes)
    return order == sorted(order, reverse=True) and "T(" not in details


def _window(text: str) -> tuple[list[int], Sliding]:
    fields = dict.fromkeys(("size", "stride", "pad", "lhs_dilate", "rhs_dilate", "rhs_reversal"), "")
    for word in text.split():
        name, _, value = word.partition("=")
        require(name in fields, f"a window has no field {name!r:.40}")
        fields[name] = value
    pads = [integers(pair, "_") for pair in fields.pop("pad").split("x") if pair]
    require(all(len(pair) == 2 for pair in pads), "each pad must be low_high")
    values = {name: integers(value, "x") for name, value in fields.items()}
    return values["size"], Sliding(
        stride=values["stride"],
        low=[low for low, _ in pads],
        high=[high for _, high in pads],
        input_dilation=values["lhs_dilate"],
        kernel_dilation=values["rhs_dilate"],
        reversal=values["rhs_reversal"],
    )
