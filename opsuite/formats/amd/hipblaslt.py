"""`hipblaslt-bench` command lines: in a script, or in the log that `HIPBLASLT_LOG_MASK=32` writes."""

import dataclasses
import re
from collections.abc import Iterable, Iterator

from opsuite.cases.case import Case
from opsuite.errors import CaseError, at_least
from opsuite.formats import logs
from opsuite.formats.amd.bench_options import BenchOptions
from opsuite.formats.amd.rocblas import cases
from opsuite.formats.amd.rocblas.expansion import Values
from opsuite.formats.amd.rocblas.records import SCALARS, STORAGE, TYPE_LETTERS, TYPES
from opsuite.formats.base import Entry, Note
from opsuite.formats.rows import LeftOut
from opsuite.ops.dot.geometry import Dot
from opsuite.ops.gemm.rocblas import GemmCall

_PROGRAM = re.compile(r"""(?:hipblaslt-bench(?:\.exe)?|\$\{?hipblaslt_bench\}?)["']?\s+(?=-)""", re.IGNORECASE)
_DEFAULTS: Values = {
    **{"function": "matmul", "precision": "f16_r", "transA": "N", "transB": "N", "batch_mode": 0},
    **dict.fromkeys(("M", "N", "K"), 128),
    **dict.fromkeys(STORAGE, 0),
    **dict.fromkeys(SCALARS, 0.0),
    **dict.fromkeys(TYPES, ""),
    **{"alpha": 1.0, "batch_count": 1, "compute_type": "f32_r"},
}
_FUSED = (
    *("activation_type", "bias_vector", "scaleA", "scaleB", "scaleC", "scaleD", "scaleAlpha_vector", "amaxScaleA"),
    *("amaxScaleB", "amaxD", "use_e", "gradient", "swizzleA", "swizzleB", "compute_input_typeA", "compute_input_typeB"),
)
"""What hipBLASLt can do around the product. A logged line has many of them, switched off."""
_KNOWN = {
    *(*_DEFAULTS, *_FUSED, "any_stride", "c_equal_d", "grouped_gemm"),
    # These only qualify one of the fused steps.
    *("activation_arg1", "activation_arg2", "bias_type", "bias_source", "bias_stride", "scale_type", "aux_type"),
    *("lde", "stride_e"),
    # These choose a kernel, or time it.
    *("api_method", "algo_method", "requested_solution", "rotating", "flush", "splitk", "wgm", "use_gpu_timer"),
    *("print_kernel_info", "skip_slow_solution_ratio", "use_user_args", "dump_matrix", "HMM", "ulp"),
}
_FP8 = {
    **{"f8_r": "float8_e4m3fn", "bf8_r": "float8_e5m2"},
    **{"f8_fnuz_r": "float8_e4m3fnuz", "bf8_fnuz_r": "float8_e5m2fnuz"},
}
_NARROWED_F32 = ("x", "xf32_r", "f32_f16_r", "f32_bf16_r")


class Commands(logs.LineReader):
    hints = ("hipblaslt",)
    program = _PROGRAM

    def entries(self, call: str, number: int) -> Iterable[Entry]:
        # This comes first, since the sizes of a group may be lists.
        if re.search(r"--grouped_gemm\b(?![\s=]+(?:0|false)\b)", call):
            raise LeftOut("hipBLASLt's grouped GEMM")
        options = BenchOptions(call)
        if (notes := options.instead_of_a_call()) is not None:
            return notes
        return list(_entries(options, f"{self.path.name}:{number}"))


def _entries(options: BenchOptions, label: str) -> Iterator[Entry]:
    values: Values = options.values(_DEFAULTS)
    if values["function"] != "matmul":
        raise LeftOut(f"hipblaslt-bench's function {values['function']:.40}")
    at_least(0, **{name: values[name] for name in ("M", "N", "K", "batch_count")})
    for name in TYPES:
        type = (values[name] or values["precision"]).removeprefix("c_")
        if name == "compute_type" and type in _NARROWED_F32:
            yield Note("simplified", f"the compute type {type} runs as f32_r")
            type = "f32_r"
        values[name] = (TYPE_LETTERS | _FP8).get(type, type)
    batched = "gemm_batched_ex" if values["batch_mode"] else "gemm_strided_batched_ex"
    values["function"] = "gemm_ex" if values["batch_count"] == 1 else batched
    values["outofplace"] = not options.switch("c_equal_d")
    call = cases.call_of(values)
    if call.a_type.startswith("complex"):  # hipBLASLt names only the precision of the parts.
        call = dataclasses.replace(call, compute_type=call.a_type)
    # A log gives 0 for what the call did not set.
    stated = [name for name in STORAGE if values[name]]
    call, raised = cases.repaired(call, stated, options.switch("any_stride"), "abcd")
    yield from [*raised, *cases.entries(call, values, label)] if call.has_kernel else _as_dot(call, label)
    for name in _FUSED:
        if (value := options.given.get(name, "0").lower()) not in ("0", "false", "none"):
            what = f"--{name} {value:.20}" if name == "activation_type" else f"--{name}"
            yield Note("simplified", "a step that hipBLASLt fuses with the product is dropped", name=what)
    yield from options.unknown(_KNOWN)


def _as_dot(call: GemmCall, label: str) -> list[Entry]:
    """The bare product, for types that no `gemm` case has. Row-major arrays hold the transposes, so B comes first."""
    batch = () if call.batch_count == 1 else (call.batch_count,)
    lhs, lhs_k = ((call.n, call.k), 1) if call.trans_b == "N" else ((call.k, call.n), 0)
    rhs, rhs_k = ((call.k, call.m), 0) if call.trans_a == "N" else ((call.m, call.k), 1)
    leading = tuple(range(len(batch)))
    dot = Dot.of(batch + lhs, batch + rhs, (((len(batch) + lhs_k,), (len(batch) + rhs_k,)), (leading, leading)))
    try:
        case = Case(dot, call.b_type, call.d_type, call.a_type, label=label)
    except CaseError:
        raise LeftOut(f"no case multiplies {call.a_type} by {call.b_type} into {call.d_type}") from None
    return [case, Note("simplified", "no gemm has these types, so it runs as a dot, without alpha, beta or padding")]
