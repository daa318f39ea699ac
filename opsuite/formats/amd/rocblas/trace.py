"""The trace that `ROCBLAS_LAYER=1` writes: a function's name and then its arguments, in the order of its signature."""

import re
from collections.abc import Iterable

from opsuite.errors import require
from opsuite.formats import logs
from opsuite.formats.amd.bench_options import value_of
from opsuite.formats.amd.rocblas import cases
from opsuite.formats.amd.rocblas.expansion import Values
from opsuite.formats.amd.rocblas.records import STORAGE, TYPES, function_values
from opsuite.formats.base import Entry
from opsuite.formats.rows import LeftOut
from opsuite.ops.gemm.geometry import FUNCTIONS

_HOUSEKEEPING = re.compile(r"rocblas_(?:create|destroy|set|get|query|start|stop|is)_\w+")
_CALL = re.compile(rf"\brocblas_\w++(?:,[\w.()*+-]++)++|\b{_HOUSEKEEPING.pattern}$")
_ARGUMENT = re.compile(r"\([^()]*\)|[^,]+")


class TracedCalls(logs.LineReader):
    hints = ("rocblas_",)

    def calls(self, line: str) -> list[str]:
        return _CALL.findall(line)

    def entries(self, call: str, number: int) -> Iterable[Entry]:
        name, *arguments = _ARGUMENT.findall(call)
        if _HOUSEKEEPING.fullmatch(name):
            return []
        values: Values = {**dict.fromkeys(STORAGE), "batch_count": 1, **function_values(name)}
        if note := cases.other_function(values["function"]):
            return [note]
        fields = _fields(values["function"])
        require(len(arguments) >= len(fields), f"{name} has {len(fields)} arguments, and the line {len(arguments)}")
        for field, text in zip(fields, arguments):
            values |= _values(field, text)
        # Unlike the other logs, this one shows whether D is C.
        values["outofplace"] = values.get("d", values["c"]) != values["c"]
        gemm = cases.call_of(values)
        if not gemm.has_kernel:
            return [cases.NO_KERNEL]
        return cases.entries(gemm, values, f"{self.path.name}:{number}")


def _fields(function: str) -> list[str]:
    if function == "gemm_ext2":
        raise LeftOut(f"{function} in a trace")
    form, batching = FUNCTIONS[function]

    def matrix(name: str) -> list[str]:
        fields = [name]
        if form == "ex":
            fields.append(f"{name}_type")
        fields.append(f"ld{name}")
        if batching == "strided":
            fields.append(f"stride_{name}")
        return fields

    fields = ["transA", "transB", "M", "N", "K", "alpha", *matrix("a"), *matrix("b"), "beta", *matrix("c")]
    if form == "ex":
        fields += matrix("d")
    if batching != "single":
        fields.append("batch_count")
    if form == "ex":
        fields += ["compute_type", "algo", "solution", "flags"]
    return fields


def _values(field: str, text: str) -> Values:
    if field in ("alpha", "beta"):
        real, _, imaginary = text.strip("()").partition(",")
        return {field: value_of(field, real, float), f"{field}i": value_of(field, imaginary or "0", float)}
    if field in ("M", "N", "K", "batch_count", *STORAGE):
        return {field: value_of(field, text, int)}
    return {field: value_of(field, text, str) if field in ("transA", "transB", *TYPES) else text}
