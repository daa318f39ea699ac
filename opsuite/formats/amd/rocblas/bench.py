"""`rocblas-bench` command lines: in a script, or in the log that `ROCBLAS_LAYER=2` writes."""

import re
from collections.abc import Iterable

from opsuite.formats import logs
from opsuite.formats.amd.bench_options import BenchOptions
from opsuite.formats.amd.rocblas import cases
from opsuite.formats.amd.rocblas.expansion import Values
from opsuite.formats.amd.rocblas.records import SCALARS, STORAGE, TYPE_LETTERS, TYPES
from opsuite.formats.base import Entry

# A variable may hold any benchmark, so its line must name a function, and not hipBLASLt's.
_PROGRAM = re.compile(
    r"""(?:rocblas-bench(?:\.exe)?
          |\$\{?\w{0,20}bench\w{0,20}\}?(?=.{0,500}?\s(?:(?:-f|--function)[\s=]+(?!matmul)\S|--yaml))
        )["']?\s+(?=-)""",
    re.IGNORECASE | re.VERBOSE,
)
_DEFAULTS: Values = {
    **{"function": "gemv", "precision": "f32_r", "transA": "N", "transB": "N", "flags": "0", "math_mode": "0"},
    **dict.fromkeys(("M", "N", "K", *STORAGE[:4]), 128),
    **dict.fromkeys(STORAGE[4:], 128 * 128),
    **dict.fromkeys(SCALARS, 0.0),
    **dict.fromkeys(TYPES, ""),
    **dict.fromkeys(("threads", "streams"), 0),
    **{"alpha": 1.0, "batch_count": 1},
}
_RUN_CONTROL = (
    *("algo", "api", "workspace_size", "atomics_allowed", "atomics_not_allowed", "fortran", "name", "use_hipblaslt"),
    *("flush_batch_count", "flush_memory_size", "log_datatype"),
)
_KNOWN = {*_DEFAULTS, *_RUN_CONTROL, "outofplace", "any_stride"}


class Commands(logs.LineReader):
    hints = ("bench",)
    program = _PROGRAM

    def entries(self, call: str, number: int) -> Iterable[Entry]:
        options = BenchOptions(call)
        if (notes := options.instead_of_a_call()) is not None:
            return notes
        if note := cases.other_function(options.given.get("function") or _DEFAULTS["function"]):
            return [note]
        return _entries(options, f"{self.path.name}:{number}")


def _entries(options: BenchOptions, label: str) -> list[Entry]:
    values: Values = options.values(_DEFAULTS)
    for name in TYPES:
        type = values[name] or values["precision"]
        values[name] = TYPE_LETTERS.get(type, type)
    if "outofplace" in options.given:
        values["outofplace"] = options.switch("outofplace")
    else:
        values["outofplace"] = "ldd" in options.given and cases.shows_separate_d(values)
    call = cases.call_of(values)
    if not call.has_kernel:
        return [cases.NO_KERNEL]
    call, notes = cases.repaired(call, options.given, options.switch("any_stride"))
    return [*notes, *options.unknown(_KNOWN), *cases.entries(call, values, label)]
