"""The convolutions, dots and broadcasts in StableHLO or MHLO text, in its pretty or its generic form.

Each such operation states all its types, so it is read alone. That takes files that MLIR's parser refuses:
those with dialects that jaxlib lacks, with older attribute syntax, or with several modules.
"""

import functools
import math
import re
from collections.abc import Iterator

from opsuite.errors import CaseError, require
from opsuite.formats.base import Entry
from opsuite.formats.xla import operations
from opsuite.formats.xla.operations import Found, Inexpressible, Sliding
from opsuite.formats.xla.syntax import Excerpt, closing, integer, integers
from opsuite.program.types import Type

_DIALECTS = "stablehlo|mhlo|xla_hlo|chlo|vhlo"
ASSIGNMENT = re.compile(rf'=\s*+"?(?:{_DIALECTS})\.\w')
_OPERATION = re.compile(
    rf'(?:=\s*+"?(?:{_DIALECTS})|^[ \t]*+"?(?:{_DIALECTS})(?![\w.]++"?\s*=))\.(?P<name>\w++)"?'
    rf'|%[\w:]++\s*+=\s*+"?(?!(?:{_DIALECTS})\.)(?P<foreign>\w++\.[\w.]++)',
    re.MULTILINE,
)
_PLUMBING = ("return", "tuple", "get_tuple_element", "func.call")
_OPERAND_COUNTS = {"convolution": 2, "dot_general": 2, "dot": 2, "broadcast_in_dim": 1, "broadcast": 1}
_SIGNATURE = re.compile(r":\s*+\((?P<operands>[^()]*+)\)\s*+->\s*+\(?\s*+(?P<result>[^\n]*)")
_TENSOR = re.compile(r"tensor<((?:[^<>]|<(?:[^<>]|<[^<>]*+>)*+>)*+)>")
_ELEMENTS = {"i1": "pred", "complex<f32>": "c64", "complex<f64>": "c128"}
_LIST = r"\[([^][]*+)\]"
_RAW_AXES = (
    ("input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions"),
    ("kernel_output_feature_dimension", "kernel_input_feature_dimension", "kernel_spatial_dimensions"),
    ("output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions"),
)


def read(text: Excerpt) -> Iterator[Entry]:
    heads = list(_OPERATION.finditer(text.code))
    for head, end in zip(heads, [*(head.start() for head in heads[1:]), len(text.code)]):
        name = head["name"] or head["foreign"]
        where = text.where(head.start())
        if name in _OPERAND_COUNTS:
            translate = functools.partial(_operation, name, text.code[head.end() : end])
            yield from operations.entries(name, where, text.label(head.start(), name), translate)
        elif name not in _PLUMBING:
            yield operations.other(name, where)


def _operation(name: str, text: str) -> Found:
    signature = _SIGNATURE.search(text)
    if not signature or re.search(r"%[\w:]++\s*+=", text[: signature.start()]):
        raise CaseError("its types, `: (operands) -> result`, are missing")
    body = text[: signature.start()]
    count = _OPERAND_COUNTS[name]
    operands = _TENSOR.findall(signature["operands"])
    stated = _TENSOR.match(signature["result"])
    if len(operands) != count or not stated:
        raise CaseError(f"needs {count} tensor operands and a tensor result, not {signature[0]!r:.100}")
    lhs = _type(operands[0])
    rhs = _type(operands[-1])
    result = _type(stated[1])
    if name == "broadcast":
        yield from operations.broadcast(lhs, result, range(result.rank - lhs.rank, result.rank))
    elif name == "broadcast_in_dim":
        yield from operations.broadcast(lhs, result, _numbers(body, "dims|broadcast_dimensions"))
    elif name == "dot":
        yield from operations.dot(lhs, rhs, result, (((lhs.rank - 1,), (0,)), ((), ())), _precision(body))
    elif name == "dot_general":
        yield from operations.dot(
            lhs, rhs, result, (_paired(body, "contracting"), _paired(body, "batching")), _precision(body)
        )
    else:
        features, batches = (_numbers(body, f"{kind}_group_count") or [1] for kind in ("feature", "batch"))
        groups = features[0], batches[0]
        yield from operations.convolution(lhs, rhs, result, _specs(body), _sliding(body), groups, _precision(body))


def _type(text: str) -> Type:
    if "!quant" in text:
        raise Inexpressible("an operand or the result is quantised")
    *sizes, element = re.split(r"(?<=[\d?*])\s*x\s*", text.partition(",")[0].strip())
    if "?" in sizes or "*" in sizes:
        raise Inexpressible("a size is dynamic")
    if "," in text:
        raise Inexpressible("a tensor has an encoding, such as sparsity")
    element = _ELEMENTS.get(element, element.replace("ui", "u").replace("si", "s"))
    return operations.array(map(integer, sizes), element)


def _numbers(body: str, names: str) -> list[int]:
    """The integers of an attribute, flattened, however MLIR spells it; none if it is absent."""
    key = re.search(rf"\b(?:{names})\s*=\s*", body)
    if not key:
        return []
    rest = body[key.end() :]
    count = 1
    if rest.startswith("["):
        text = rest[: closing(rest, 0)]
    elif value := re.match(r"dense<([^<>]*+)>\s*+:\s*+tensor<((?:\d++x)*+)", rest):
        text = value[1]
        count = math.prod(integers(value[2].rstrip("x"), "x"))
    elif value := re.match(r"array<\w++:?([^<>]*+)>", rest) or re.match(r"(-?\d\w*)", rest):
        text = value[1]
    else:
        raise CaseError(f"cannot read {key[0]}{rest!r:.40}")
    values = integers(re.sub(r"[][]", "", text).replace("true", "1").replace("false", "0"))
    require(count <= 64, f"{key[0]}{rest!r:.40} has too many values")
    return values * count if len(values) == 1 else values


def _paired(body: str, kind: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    if pretty := re.search(rf"\b{kind}_dims\s*=\s*{_LIST}\s*x\s*{_LIST}", body):
        return tuple(integers(pretty[1])), tuple(integers(pretty[2]))
    require(f"{kind}_dims" not in body, f"{kind}_dims must be two lists, as in [1] x [0]")
    return tuple(_numbers(body, f"lhs_{kind}_dimensions")), tuple(_numbers(body, f"rhs_{kind}_dimensions"))


def _specs(body: str) -> list[list[int]]:
    if labels := re.search(rf"{_LIST}\s*x\s*{_LIST}\s*->\s*{_LIST}", body):
        return operations.axis_labels([re.findall(r"[\w?]+", group) for group in labels.groups()])
    require("_dimension" in body, "its dimension numbers are missing")
    # MLIR prints no field whose value is 0.
    return [[*(_numbers(body, a) or [0]), *(_numbers(body, b) or [0]), *_numbers(body, c)] for a, b, c in _RAW_AXES]


def _sliding(body: str) -> Sliding:
    pads = _numbers(body, "pad|padding")
    return Sliding(
        stride=_numbers(body, "stride|window_strides"),
        low=pads[::2],
        high=pads[1::2],
        input_dilation=_numbers(body, "lhs_dilate|lhs_dilation"),
        kernel_dilation=_numbers(body, "rhs_dilate|rhs_dilation"),
        reversal=_numbers(body, "reverse|window_reversal"),
    )


def _precision(body: str) -> list[str]:
    """The precision of each operand, or the name of the preset that the algorithm's fields spell."""
    fields = dict(re.findall(r"\b(\w++)\s*=\s*(\w+)", body))
    if "accumulation_type" not in fields:
        listed = re.search(rf"\bprecision(?:_config)?\s*=\s*{_LIST}", body)
        return [name.lower() for name in re.findall(r"\b[A-Z_]{2,}\b", listed[1])] if listed else []
    types = [fields.get(f"{name}_type", "") for name in ("lhs_precision", "rhs_precision", "accumulation")]
    words = ["any_f8" if name.startswith("f8") else name for name in types]
    if (passes := fields.get("num_primitive_operations", "1")) != "1":
        words.append(f"x{passes}")
    if fields.get("allow_imprecise_accumulation") == "true":
        words.append("fast_accum")
    return ["_".join(words).upper()]
