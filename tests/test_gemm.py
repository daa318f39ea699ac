import dataclasses
import math

import gemm_reference as reference
import numpy as np
import pytest
from rocblas_status import CheckedCall, Status
from vendor_tools import drawn, inputs, lowered

from opsuite.cases.case import Case
from opsuite.datasets.rocblas import gemm_case
from opsuite.errors import CaseError
from opsuite.ops.gemm.geometry import FUNCTIONS, Gemm
from opsuite.ops.gemm.rocblas import GemmCall, TestNames
from opsuite.ops.gemm.storage import Matrix, Storage
from opsuite.oracle.data import Recipe
from opsuite.program.choices import Choices

NAN = math.nan


def test_reference_on_a_worked_example():
    # A = [[1, 2], [3, 4]] with lda 3, and B = [[5], [6]] stored transposed with ldb 2.
    a, b, c = np.array([1, 3, NAN, 2, 4, NAN]), np.array([5, NAN, 6, NAN]), np.array([10.0, 20, -7])
    gemm = Gemm(m=2, k=2, a=Matrix(slack=1), b=Matrix(trans="T", slack=1), c=Matrix(slack=1), alpha=2, beta=-1)
    assert reference.gemm(a, b, c, c, **gemm.arguments(Case(gemm).options)).tolist() == [24, 58, -7]


@pytest.mark.parametrize("poisoned", [False, True])
def test_lowering_equals_the_reference(poisoned):
    for case in drawn("gemm", 600):
        arrays = inputs(case, Recipe(1, 1, 9, signed=True, poisoned=poisoned))
        expected = reference.gemm(*arrays[:3], arrays[-1], **case.geometry.arguments(case.options))
        # A half-precision alpha such as 1.1 is rounded in the lowering and not in the reference.
        dyadic = (case.geometry.alpha * 2).is_integer() and (case.geometry.beta * 2).is_integer()
        slack = 0 if dyadic else 1e-3 * 200 * (case.geometry.k + 1)
        np.testing.assert_allclose(lowered(case, arrays), expected, rtol=0, atol=slack, err_msg=repr(case))


def test_poison_lies_in_every_gap_and_reaches_no_result():
    gemm = Gemm(m=2, n=2, k=3, batch_count=2, batching="strided", a=Matrix(slack=1, gap=2), c=Matrix(slack=1, gap=1))
    a, b, c = arrays = inputs(Case(gemm), Recipe(1, 1, 9, poisoned=True))
    assert (np.isnan(a).sum(), np.isnan(b).sum()) == (10, 0) and np.isnan(c).all()
    assert np.flatnonzero(~np.isnan(lowered(Case(gemm), arrays))).tolist() == [0, 1, 3, 4, 7, 8, 10, 11]
    a, b, c = inputs(Case(dataclasses.replace(gemm, alpha=0, beta=2)), Recipe(1, 1, 9, poisoned=True))
    assert np.isnan(a).all() and np.isnan(b).all() and np.isnan(c).sum() == 6


def test_storage_is_distinct_only_where_no_two_elements_meet():
    choices = Choices.seeded("storage")
    for _ in range(2000):
        step, slack, gap = choices.integer(0, 2), choices.integer(0, 9), choices.integer(-30, 2)
        storage = Matrix(step=step, slack=slack, gap=gap).placed(*(choices.integer(1, 3) for _ in range(3)))
        places = sum(np.ix_(*(np.arange(count) * stride for count, stride in storage.axes)))
        assert places.max() < storage.size
        assert not storage.distinct or len(np.unique(places)) == places.size


def test_interleaved_results_are_scattered():
    call = GemmCall(function="gemm_strided_batched", m=2, n=3, k=2, ldc=7, stride_c=3, batch_count=2, beta=2)
    case = gemm_case(call)
    arrays = inputs(case, Recipe(1, 1, 9, poisoned=True))
    expected = reference.gemm(*arrays, arrays[2], **case.geometry.arguments(case.options))
    np.testing.assert_array_equal(lowered(case, arrays), expected)
    with pytest.raises(CaseError, match="share a place"):
        gemm_case(dataclasses.replace(call, stride_c=1))


def test_a_call_keeps_its_leading_dimensions_and_strides():
    given = {"lda": 9, "ldb": 6, "ldc": 4, "ldd": 7, "stride_a": 0, "stride_b": 5, "stride_c": 16, "stride_d": 99}
    call = GemmCall(function="gemm_strided_batched_ex", trans_a="t", m=3, n=4, k=5, batch_count=2, **given)
    for separate, expected in ((True, given), (False, given | {"ldd": 4, "stride_d": 16})):
        case = gemm_case(dataclasses.replace(call, separate_d=separate))
        assert expected.items() <= case.geometry.arguments(case.options).items()


def test_ext2_repeats_one_value_of_c_down_each_column():
    case = gemm_case(GemmCall(function="gemm_ext2", trans_b="T", m=3, n=4, k=5, ldb=6, beta=1))
    assert case.geometry.arguments(case.options)["strides"] == ((1, 3), (6, 1), (0, 3), (1, 3))
    assert case.geometry.storages[2] == Storage(1, 3, 4, 0, 3, 12)


def test_scalars_take_the_compute_type():
    complex_types = dict.fromkeys(("a_type", "b_type", "c_type", "d_type", "compute_type"), "complex64")
    assert GemmCall(alpha=NAN, beta=2, betai=NAN).scalars == (0, 2)
    assert GemmCall(alphai=3, beta=2, betai=NAN, **complex_types).scalars == (1 + 3j, 0)
    assert GemmCall(alpha=-2.5, compute_type="int32").scalars == (-2, 0)


@pytest.mark.parametrize(
    ("fields", "dtype", "result", "message"),
    [
        ({}, "bfloat16", None, "no kernel"),
        ({"form": "ex"}, "bfloat16", None, "no kernel"),
        ({}, "int8", "int32", "no kernel"),
        ({"form": "ex", "alpha": 0.5}, "int8", "int32", "numbers of the compute type"),
        ({"beta_imag": 1}, "float32", None, "numbers of the compute type"),
        ({"alpha": NAN}, "float32", None, "finite"),
        ({"k": -1}, "float32", None, "k=-1"),
        ({"batch_count": 2}, "float32", None, "only a batched"),
        ({"d": Matrix()}, "float32", None, "no separate D"),
        ({"a": Matrix(step=2)}, "float32", None, "only gemm_ext2"),
    ],
)
def test_invalid_cases_are_refused(fields, dtype, result, message):
    with pytest.raises(CaseError, match=message):
        Case(Gemm(**fields), dtype, result)


@pytest.mark.parametrize(
    ("fields", "old", "new"),
    [
        ({"null": ("handle",), "m": -1}, Status.INVALID_HANDLE, Status.INVALID_HANDLE),
        ({"trans_a": "X", "m": -1}, Status.INVALID_SIZE, Status.INVALID_VALUE),
        ({"m": 0, "k": 2, "ldb": 1}, Status.INVALID_SIZE, Status.INVALID_SIZE),
        ({"m": 0, "lda": 0, "ldc": 0, "null": ("a", "b", "c", "beta")}, Status.SUCCESS, Status.SUCCESS),
        ({"k": 0, "null": ("c",)}, Status.INVALID_POINTER, Status.INVALID_POINTER),
        ({"k": 0, "beta": 1, "null": ("alpha", "a", "b", "c")}, Status.SUCCESS, Status.SUCCESS),
        ({"alpha": 0, "null": ("a",)}, Status.INVALID_POINTER, Status.SUCCESS),
        ({"function": "gemm_ex", "null": ("c",)}, Status.SUCCESS, Status.SUCCESS),
        ({"function": "gemm_ex", "ldd": 0}, Status.SUCCESS, Status.SUCCESS),
        ({"function": "gemm_ex", "ldd": 0, "separate_d": True}, Status.INVALID_SIZE, Status.INVALID_SIZE),
        ({"function": "gemm_ex", "ldd": 2, "separate_d": True, "d_points_to_c": True}, 0, Status.INVALID_SIZE),
        ({"function": "gemm_ext2", "lda": 0}, Status.SUCCESS, Status.SUCCESS),
    ],
)
def test_status_in_the_order_of_rocblas(fields, old, new):
    assert (CheckedCall(**fields).status(2021), CheckedCall(**fields).status(2024)) == (old, new)


def test_names_in_the_layout_of_rocblas():
    name, call = TestNames(), GemmCall(trans_b="t", m=3, n=4, k=5, alpha=-0.5)
    assert name(call, "quick", "gemm_small") == "_/gemm.blas3_tensile/quick_gemm_small_f32_r_NT_3_4_5_n0p5_3_4_0_3"
    assert name(call, "nightly", "gemm_small").endswith("/nightly_gemm_small_f32_r_NT_3_4_5_n0p5_3_4_0_3_t2")
    strided = dataclasses.replace(call, function="gemm_strided_batched_ex", batch_count=2, beta=NAN, fortran=True)
    assert strided.test_suffix() == "f32_r" * 5 + "_NT_3_4_5_n0p5_3_4_nan_3_3_2_15_20_12_F"


@pytest.mark.parametrize("function", FUNCTIONS)
def test_bad_arguments_as_rocblas_tests_them(function):
    form, batching = FUNCTIONS[function]

    def expect(status, *null, **changes):
        fields = {"m": 100, "n": 100, "k": 100, "beta": 2, "separate_d": True} | changes
        call = CheckedCall(function=function, null=null, **fields)
        assert call.status() == status, call

    pointers = ("alpha", "beta", "a", "b", "c", *"d" * (form != "plain"))
    expect(Status.SUCCESS)
    expect(Status.INVALID_HANDLE, "handle", m=-1)
    expect(Status.INVALID_VALUE, trans_a="X", m=-1)
    for pointer in pointers:
        expect(Status.INVALID_POINTER, pointer)
    for size in ("m", "n", *["batch_count"] * (batching != "single")):
        expect(Status.INVALID_SIZE, *pointers, **{size: -1})
        expect(Status.SUCCESS, *pointers, **{size: 0})
    expect(Status.SUCCESS if form == "ext2" else Status.INVALID_SIZE, m=0, ldb=99)
    expect(Status.SUCCESS, "alpha", "a", "b", k=0)
    expect(Status.SUCCESS, "a", "b", alpha=0)
    expect(Status.SUCCESS if form == "plain" else Status.INVALID_POINTER, "c", alpha=0, beta=1)
    expect(Status.INVALID_POINTER if form == "plain" else Status.SUCCESS, "c", beta=0)
