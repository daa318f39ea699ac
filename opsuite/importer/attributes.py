"""MLIR's types and attributes as plain Python."""

import re
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import chlo, stablehlo

from opsuite.errors import CaseError
from opsuite.program.constant import parsed
from opsuite.program.dtypes import DTYPES, canonical
from opsuite.program.types import Type

_SPELLINGS = {"i1": "bool", "complex<f32>": "complex64", "complex<f64>": "complex128"}
_NUMBERS: dict[str, Any] = {
    "stablehlo.gather": stablehlo.GatherDimensionNumbers,
    "stablehlo.convolution": stablehlo.ConvDimensionNumbers,
    "stablehlo.scatter": stablehlo.ScatterDimensionNumbers,
    "stablehlo.dot_general": stablehlo.DotDimensionNumbers,
    # Older releases have no ragged dot.
    "chlo.ragged_dot": getattr(chlo, "RaggedDotDimensionNumbers", None),
}
_BUFFERS = ("float16", "float32", "float64", "bool", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)))


def type_of(type: Any) -> Type | None:
    """None for what is no array of a fixed shape and a dtype that opsuite has, such as a token."""
    if not (isinstance(type, ir.RankedTensorType) and type.has_static_shape):
        return None
    element = str(type.element_type)
    try:
        return Type(tuple(type.shape), _SPELLINGS.get(element) or canonical(element.replace("ui", "u")))
    except CaseError:
        return None


def attributes_of(op: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name in names_of(op):
        if name == "value":
            found[name] = _elements(op)
        elif name.endswith("dimension_numbers"):
            kind = _NUMBERS[op.name]
            numbers = kind(op.attributes[name])
            fields = (key for key, member in vars(kind).items() if isinstance(member, property) and "typeid" not in key)
            found |= {key: _plain(getattr(numbers, key)) for key in fields if key != "type"}
        elif name == "algorithm":
            found[name] = _preset(stablehlo.DotAlgorithm(op.attributes[name]))
        elif name == "result_accuracy":
            found[name] = _accuracy(op.attributes[name])
        elif name == "backend_config" and isinstance(op.attributes[name], ir.DictAttr):  # As HLO gives it.
            found["mhlo.backend_config"] = str(op.attributes[name])
            if "replica_groups" in (config := ir.DictAttr(op.attributes[name])):
                found["replica_groups"] = _plain(config["replica_groups"])
        elif name not in ("backend_config", "mhlo.literal", "mhlo.frontend_attributes"):
            found[name] = _plain(op.attributes[name])
    return found


def names_of(op: Any) -> list[str]:
    """Without touching the values: the bindings cannot hand over a complex constant."""
    return ["value"] if op.name.endswith(".constant") else [getattr(item, "name", item) for item in op.attributes]


def _plain(attribute: Any) -> Any:
    if isinstance(attribute, list | ir.ArrayAttr | ir.DenseI64ArrayAttr | ir.DenseBoolArrayAttr):
        return tuple(map(_plain, attribute))
    if isinstance(attribute, ir.BoolAttr | ir.IntegerAttr | ir.FloatAttr | ir.StringAttr | ir.FlatSymbolRefAttr):
        return attribute.value
    if isinstance(attribute, ir.DenseIntElementsAttr):
        array = np.reshape(list(attribute), ir.ShapedType(attribute.type).shape)
        return tuple(array.tolist()) if array.ndim else array.item()
    if isinstance(attribute, int):
        return attribute
    named = re.fullmatch(r"#\w+<\w+ (\w+)>", text := str(attribute))  # An enumeration, such as a precision.
    return named[1] if named else text


def _accuracy(attribute: Any) -> dict[str, Any]:
    accuracy = stablehlo.ResultAccuracyAttr(attribute)
    return {name: getattr(accuracy, name) for name in ("mode", "atol", "rtol", "ulps")}


def _preset(algorithm: Any) -> str:
    lhs, rhs, summed = (
        str(type).upper()
        for type in (algorithm.lhs_precision_type, algorithm.rhs_precision_type, algorithm.accumulation_type)
    )
    passes = algorithm.num_primitive_operations
    if lhs.startswith("F8") and passes == 1:
        return "ANY_F8_ANY_F8_F32_FAST_ACCUM" if algorithm.allow_imprecise_accumulation else "ANY_F8_ANY_F8_F32"
    return f"{lhs}_{rhs}_{summed}_X{passes}" if passes > 1 else f"{lhs}_{rhs}_{summed}"


def _elements(op: Any) -> np.ndarray:
    """A constant's values. A splat is not spread out in memory.

    The bindings hand over only the types that NumPy has, so the others are read as they are printed.
    """
    type = type_of(op.results[0].type)
    assert type
    dtype = DTYPES[type.dtype]
    if type.dtype in _BUFFERS and isinstance(value := op.attributes["value"], ir.DenseElementsAttr) and type.size:
        return np.asarray(value).view(dtype.numpy)
    if not (text := re.search(r"dense<(.*?)> : ", op.get_asm(use_local_scope=True))):
        raise CaseError("its values are not in the module")
    if text[1].startswith('"0x'):
        flat = np.frombuffer(bytes.fromhex(text[1][3:-1]), dtype.numpy)
    elif dtype.inexact:
        part = DTYPES[{"complex64": "float32", "complex128": "float64"}.get(type.dtype, type.dtype)].numpy
        words = re.findall(r"[\w.+-]+", text[1])  # NaN and infinity are printed as their bits.
        numbers = [np.array(int(w, 16), f"u{part.itemsize}").view(part) if "x" in w else float(w) for w in words]
        flat = np.array([np.asarray(number).astype(part) for number in numbers], part).view(dtype.numpy)
    else:
        flat = parsed(" ".join(re.findall(r"-?\d+", text[1])), type.dtype)
    return np.broadcast_to(flat[0], type.shape) if flat.size == 1 else flat.reshape(type.shape)
