"""Writes StableHLO as text: arrays, and a new `main` around a module's own."""

import re
from collections.abc import Sequence

import numpy as np

from opsuite.program.dtypes import DTYPES

_MOST_SPELT = 64
INNER = "@computation"


def tensor_type(array: np.ndarray) -> str:
    dtype = DTYPES[array.dtype.name]
    element = {"bool": "i1", "bfloat16": "bf16", "complex64": "complex<f32>", "complex128": "complex<f64>"}.get(
        dtype.name
    )
    element = element or re.sub("(?<=[0-9])_(.*)", lambda rest: rest[1].upper(), dtype.name)
    return f"tensor<{'x'.join([*map(str, array.shape), element.replace('float', 'f').replace('int', 'i')])}>"


def constant(name: str, array: np.ndarray) -> str:
    """One instruction. Small arrays of finite numbers stay readable."""
    dtype = DTYPES[array.dtype.name]
    if not array.size:
        elements = ""
    elif (
        dtype.bits >= 8
        and dtype.kind != "bool"
        and (array.size > _MOST_SPELT or dtype.kind == "complex" or not np.isfinite(array).all())
    ):
        elements = f'"0x{array.tobytes().hex().upper()}"'
    elif dtype.kind == "float":
        elements = re.sub(r"(?<![.\d])(\d+)e", r"\1.0e", str(array.astype(float).tolist()))
    else:
        elements = str((array if dtype.bits >= 8 or dtype.kind == "bool" else array.astype(int)).tolist()).lower()
    return f"{name} = stablehlo.constant dense<{elements}> : {tensor_type(array)}"


def call(name: str, function: str, operands: Sequence[str], types: Sequence[str], results: Sequence[str]) -> str:
    """Its results are `name#0`, `name#1` and so on."""
    signature = f"({', '.join(types)}) -> ({', '.join(results)})"
    return f"{name}:{len(results)} = call {function}({', '.join(operands)}) : {signature}"


def function(head: str, body: Sequence[str], returned: Sequence[str], types: Sequence[str]) -> str:
    """`head` is as in `public @main()`."""
    lines = [*body, f"return {', '.join(returned)} : {', '.join(types)}"]
    return "".join([f"  func.func {head} -> ({', '.join(types)}) {{\n", *(f"    {line}\n" for line in lines), "  }\n"])


def result_types(module: str) -> list[str]:
    """Of its `main`."""
    return re.findall(r"tensor<(?:complex<\w+>|[^<>])*>", re.findall(r"@main\(.*", module)[0].partition(") -> ")[2])


def around(module: str, *functions: str) -> str:
    """The module with its `main` renamed to `INNER`, after these functions."""
    module = module.replace(INNER, f"{INNER}_of")  # It may have been wrapped before.
    inner = re.sub(r"func\.func (public )?@main\(", f"func.func private {INNER}(", module, count=1)
    head, _, rest = inner.partition("\n")
    return f"{head}\n{''.join(functions)}{rest}"
