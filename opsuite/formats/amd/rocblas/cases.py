"""From rocBLAS's arguments to cases: what its test files, its logs and its benchmark's lines share."""

import dataclasses
import functools
import operator
from collections.abc import Container

from opsuite.cases.case import Case
from opsuite.cases.context import Context
from opsuite.errors import CaseError
from opsuite.formats.amd.rocblas.expansion import Values
from opsuite.formats.amd.rocblas.records import SCALARS, STORAGE, TYPES
from opsuite.formats.base import Entry, Note
from opsuite.ops.gemm.geometry import FUNCTIONS
from opsuite.ops.gemm.rocblas import GemmCall
from opsuite.ops.gemm.types import DTYPE_NAMES

NO_KERNEL = Note("left out", "rocBLAS has no kernel for the combination of types")
_MAX_THREADS = 64
_BARE = Context()
_NUMBERS = (*SCALARS, *STORAGE)
_numbers_of = operator.itemgetter(*_NUMBERS)
_types_of = operator.itemgetter(*TYPES)


def other_function(function: str) -> Note | None:
    """The note for a function that no case can say."""
    if function in FUNCTIONS:
        return None
    if function.removesuffix("_bad_arg") in FUNCTIONS:
        return Note("left out", "a _bad_arg test, whose null handles and pointers XLA does not have")
    return Note("left out", "none of rocBLAS's seven GEMM functions", name=function[:60])


def call_of(values: Values) -> GemmCall:
    """The call that a complete record of a GEMM function makes."""
    return GemmCall(
        function=values["function"],
        trans_a=values["transA"],
        trans_b=values["transB"],
        m=values["M"],
        n=values["N"],
        k=values["K"],
        batch_count=values["batch_count"],
        separate_d=bool(values.get("outofplace") or values.get("c_noalias_d")),
        fortran=bool(values.get("fortran")) or values.get("api") in ("FORTRAN", "FORTRAN_64"),
        **dict(zip(_NUMBERS, _numbers_of(values))),
        **_types(*_types_of(values)),
    )


@functools.cache
def _types(*theirs: object) -> Values:
    if None in theirs:
        raise CaseError(f"the test has no {TYPES[theirs.index(None)]}; give it, or a precision")
    return {name: DTYPE_NAMES.get(str(type), str(type)) for name, type in zip(TYPES, theirs)}


def shows_separate_d(values: Values) -> bool:
    """Whether a logged call's D cannot have been its C. A log holds no addresses."""
    return values["function"].endswith("_ex") and values["ldd"] != values["ldc"]


def repaired(
    call: GemmCall, stated: Container[str], any_stride: bool, strided: str = "cd"
) -> tuple[GemmCall, list[Note]]:
    """The call as a benchmark makes it, and a note if that raises one of the `stated` arguments.

    `strided` are the matrices whose strides it raises.
    """
    stored = dict(zip("abcd", call.stored()))
    least = {f"ld{name}": max(rows, getattr(call, f"ld{name}")) for name, (rows, _) in stored.items()}
    if FUNCTIONS[call.function][1] == "strided" and not any_stride:
        least |= {f"stride_{name}": least[f"ld{name}"] * stored[name][1] for name in strided}
    raised: Values = {name: value for name, value in least.items() if value > getattr(call, name)}
    notes = []
    if any(name in stated and (call.separate_d or not name.endswith("d")) for name in raised):
        notes.append(Note("simplified", "a leading dimension or stride is raised, as the benchmark does"))
    return dataclasses.replace(call, **raised) if raised else call, notes


def entries(call: GemmCall, values: Values, label: str) -> list[Entry]:
    """The call's case, after any notes on it. An invalid size gives a case that must be refused."""
    simplified = []
    if values.get("flags") not in (None, 0, "0", "none"):
        simplified.append("flags choose among rocBLAS's kernels and packings, and are ignored")
    if values.get("math_mode") not in (None, 0, "0"):
        simplified.append("math_mode lets rocBLAS compute in a narrower type, and is ignored")
    settings: Values = {}
    if mistake := call.size_mistake():
        settings["mistake"] = mistake
    elif call.function in ("gemm", "gemm_ex"):
        if (threads := values.get("threads", 0)) > 1:
            settings["threads"] = min(threads, _MAX_THREADS)
        if threads > _MAX_THREADS:
            simplified.append(f"threads are limited to {_MAX_THREADS}")
        if values.get("devices", 0) > 1:
            settings["every_device"] = True
        if values.get("streams", 0) > 1:
            simplified.append("streams are XLA's to choose, and their number is ignored")
    try:
        context = Context(**settings) if settings else _BARE
        case = Case(call.geometry(), call.a_type, call.c_type, context=context, label=label)
    except CaseError as error:
        return [Note("left out", str(error))]
    return [*(Note("simplified", reason) for reason in simplified), case]
