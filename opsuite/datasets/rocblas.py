"""GEMM tests in the manner of rocBLAS's, under its test names. The sizes are opsuite's own."""

import itertools
from typing import Any

from opsuite.cases.case import Case
from opsuite.cases.context import Context
from opsuite.datasets.dataset import Dataset
from opsuite.datasets.rows import Rows, table, values
from opsuite.errors import require
from opsuite.ops.gemm.geometry import FUNCTIONS
from opsuite.ops.gemm.rocblas import GemmCall, TestNames
from opsuite.ops.gemm.types import EX_TYPES, PLAIN_TYPES, ROCBLAS_NAMES, Types

_BARE = Context()
_NAN = float("nan")


def gemm_case(call: GemmCall, label: str = "", context: Context = _BARE) -> Case:
    """The case that tests `call`. One with an invalid size becomes that mistake, which must be refused."""
    require(call.has_kernel, "rocBLAS has no kernel for these types")
    if mistake := call.size_mistake():
        context = Context(mistake=mistake)
    return Case(call.geometry(), call.a_type, call.c_type, context=context, label=label)


def _call(types: Types = PLAIN_TYPES[0], trans: str = "NN", slack: int = 0, gap: int = 0, **fields: Any) -> GemmCall:
    """`slack` and `gap` widen the leading dimensions and strides that `fields` leaves out, each by another amount."""
    given, output, compute = types
    fields |= {"a_type": given, "b_type": given, "c_type": output, "d_type": output, "compute_type": compute}
    fields |= {"trans_a": trans[0], "trans_b": trans[1]}
    for prefix, more in (("ld", slack), ("stride_", gap)):
        tight = GemmCall(**fields)
        for times, name in enumerate((prefix + letter for letter in "abcd"), 1):
            fields.setdefault(name, getattr(tight, name) + times * more)
    return GemmCall(**fields)


def _case(category: str, name: str, threads: int = 1, every_device: bool = False, **fields: Any) -> Case:
    call = _call(**fields)
    return gemm_case(call, TestNames()(call, category, name), Context(threads=threads, every_device=every_device))


def _dataset(name: str, origin: str, **tiers: Rows) -> Dataset:
    with_category = {tier: values(category=[tier]) * rows for tier, rows in tiers.items()}
    return Dataset(f"rocblas-{name}", _case, **with_category, origin=f"rocBLAS: {origin}")


def _sizes(name: str, *sizes: tuple[int, int, int, int]) -> Rows:
    return values(name=[name]) * table("m n k slack", sizes)


def _scalars(*pairs: tuple[float, float]) -> Rows:
    return table("alpha beta", pairs)


_TRANSPOSES = values(trans=["NN", "NT", "TN", "TT"])
_ALL_TRANSPOSES = values(trans=[a + b for a in "NTC" for b in "NTC"])
_SCALARS = _scalars((1, 0), (-0.5, 3), (2, 1), (1, -1))
_ONE_SCALAR = _scalars((2, 3))
_PLAIN = values(types=PLAIN_TYPES)
_EX = values(types=EX_TYPES)
_MIXED = values(types=EX_TYPES[len(PLAIN_TYPES) :])
_TINY = _sizes("tiny", (3, 4, 5, 1))
_SMALL = _sizes("small", (1, 1, 1, 0), (8, 9, 7, 0), (17, 15, 33, 2))
_MEDIUM = _sizes("medium", (64, 64, 64, 0), (129, 63, 130, 3))
_LARGE = _sizes("large", (511, 513, 257, 1), (1024, 32, 1025, 0), (2, 4097, 640, 8))
_EMPTY = _sizes("empty", (0, 4, 5, 1), (3, 0, 5, 1), (3, 4, 0, 1))
_NANS = _sizes("NaN", (5, 6, 7, 1)) * _scalars((2, _NAN), (_NAN, 2), (_NAN, _NAN))
_COMPLEX = (
    _sizes("complex", (4, 5, 3, 1))
    * table("alpha alphai beta betai", [(2, -1, 0, 3)])
    * values(types=PLAIN_TYPES[3:4], trans=["NC", "CN", "CC", "CT"])
)
_APART = values(separate_d=[True])
_BATCH = values(batch_count=[3])
_SHARED = _sizes("shared", (3, 4, 5, 0)) * (values(stride_a=[0, 7]) + values(stride_b=[0]))


def _family(function: str, more: Rows, quick: Rows) -> Dataset:
    """The tests that every function gets, with `more` in each, and its own `quick` ones."""
    form, _ = FUNCTIONS[function]
    types, special = (_PLAIN, _PLAIN) if form == "plain" else (_EX, _MIXED)
    named = values(function=[function])
    common = _TINY * _TRANSPOSES.zip(_SCALARS) + _sizes("types", (9, 8, 17, 1)) * special * _ONE_SCALAR
    common += _EMPTY * _ONE_SCALAR + _NANS
    return _dataset(
        function.replace("_", "-"),
        function,
        quick=named * (common * more + quick),
        pre_checkin=named * more * (_SMALL * _TRANSPOSES.zip(_SCALARS) * special + _MEDIUM * _TRANSPOSES * _ONE_SCALAR),
        nightly=named * more * (_LARGE * _TRANSPOSES.zip(_SCALARS) + _sizes("large", (257, 130, 515, 1)) * types),
    )


def _has_kernel(category: str = "", name: str = "", **fields: Any) -> bool:
    return _call(**fields).has_kernel


_NO_BATCH = _sizes("no_batch", (3, 4, 5, 1)) * values(batch_count=[0])
_IN_PLACE = _sizes("in_place", (3, 4, 5, 1)) * _ONE_SCALAR
_BAD_SIZES = values(name=["bad_size"]) * table(
    "m n k lda ldb ldc ldd batch_count",
    [
        (-1, 4, 5, 3, 5, 3, 3, 2),
        (3, -1, 5, 3, 5, 3, 3, 2),
        (3, 4, -1, 3, 5, 3, 3, 2),
        (3, 4, 5, 3, 5, 3, 3, -1),
        (3, 4, 5, 2, 5, 3, 3, 2),
        (3, 4, 5, 3, 4, 3, 3, 2),
        (3, 4, 5, 3, 5, 2, 3, 2),
        (3, 4, 5, 3, 5, 3, 2, 2),
        (0, 4, 5, 1, 4, 1, 1, 2),  # The leading dimensions are checked before the quick return.
    ],
)
_CONCURRENT = values(function=["gemm", "gemm_ex"]) * table(
    "name threads every_device m n k slack",
    [("threads", 4, False, 33, 31, 65, 1), ("devices", 1, True, 33, 31, 65, 1), ("both", 3, True, 64, 64, 64, 0)],
)

DATASETS = (
    _family("gemm", values(), _COMPLEX),
    _family("gemm_batched", _BATCH, _NO_BATCH + _sizes("many", (3, 4, 5, 1)) * values(batch_count=[17])),
    _family("gemm_strided_batched", _BATCH * values(gap=[2]), _NO_BATCH + _SHARED * _BATCH),
    _family("gemm_ex", _APART, _IN_PLACE),
    _family("gemm_batched_ex", _APART * _BATCH, _NO_BATCH + _IN_PLACE * _BATCH),
    _family("gemm_strided_batched_ex", _APART * _BATCH * values(gap=[2]), _NO_BATCH + (_IN_PLACE + _SHARED) * _BATCH),
    _family("gemm_ext2", values(), _sizes("bias", (8, 4, 5, 0)) * _scalars((1, 1))),
    _dataset(
        "gemm-types",
        "every combination of input, output and compute type, less those without a kernel",
        pre_checkin=(
            values(function=["gemm", "gemm_ex"], types=itertools.product(ROCBLAS_NAMES, repeat=3))
            * _sizes("combination", (5, 6, 40, 1))
        ).where(_has_kernel),
    ),
    _dataset(
        "gemm-transposes",
        "every pair of N, T and C, on complex types",
        pre_checkin=_sizes("conjugate", (7, 9, 8, 1))
        * _ALL_TRANSPOSES
        * values(types=PLAIN_TYPES[3:])
        * table("alpha alphai beta betai", [(0.5, 2, -1, 1)]),
    ),
    _dataset(
        "gemm-bad-sizes",
        "calls that get invalid_size",
        quick=values(function=["gemm_strided_batched_ex"]) * _APART * _BAD_SIZES,
    ),
    _dataset(
        "gemm-threads", "one call from several threads at once, and on each device", quick=_CONCURRENT * _ONE_SCALAR
    ),
)
