"""Reversed windows, NaN and infinity, and operands of two types."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest
from core_tools import drawn
from jax import lax
from judging import Here
from test_references import evaluate, inputs, slow_conv

from opsuite.cases.case import Case
from opsuite.importer.module import imported
from opsuite.ops.conv.geometry import Conv
from opsuite.ops.dot.geometry import Dot
from opsuite.oracle.fills import Fills
from opsuite.program.promises import Device
from opsuite.steps.window import Window
from opsuite.strategies.bounds import Bounds

SMALL = Bounds(max_size=6, max_elements=300, max_work=2000, max_padding=6, min_size=1)
CONV = Conv(batch=2, in_features=2, out_features=3, windows=(Window(size=20, kernel=3),))
DOT = Dot(lhs_free=(9,), contracting=(5,), rhs_free=(8,))
both = pytest.mark.parametrize("geometry", [CONV, DOT], ids=["conv", "dot"])


def verdict(case, mistake=lambda a, b: (a, b), as_jax=False):
    """Of a target that makes a mistake with its operands, and then calls JAX. `as_jax` allows it no FFT."""

    def wrapped(function):
        return lambda a, b, *arguments, **options: function(*mistake(a, b), *arguments, **options)

    functions = {name: wrapped(getattr(lax, name)) for name in ("conv_general_dilated", "dot_general")}
    judge = Here(**functions)
    judge.subject.oracle_device = lambda device: dataclasses.replace(device, has_target=not as_jax)
    return judge.judge(case).verdict


def test_a_reversed_window_is_a_plain_one_with_the_kernel_turned_round():
    cases = drawn(400, SMALL, ops=["conv"], dtypes=["float64"], contexts=[])
    cases = [case for case in cases if any(w.reversed and w.kernel > 1 for w in case.geometry.windows)]
    assert len(cases) >= 8
    for case in cases:
        conv, arrays = case.geometry, inputs(case.plan.reference)
        turned = [axis for axis, window in zip(conv.specs[1][2:], conv.windows) if window.reversed]
        plain = dataclasses.replace(conv, windows=tuple(dataclasses.replace(w, reversed=False) for w in conv.windows))
        expected = slow_conv(plain, arrays["x"], np.flip(arrays["w"], turned))
        np.testing.assert_array_equal(evaluate(case.plan.reference, arrays), expected, strict=True)


def test_a_reversed_window_reaches_the_compiler_and_a_target_gets_the_kernel_turned():
    windows = Window(size=5, kernel=2), Window(size=6, kernel=3, stride=2, low=1, reversed=True)
    case = Case(dataclasses.replace(CONV, windows=windows))
    assert imported(Here().modules(case).stablehlo).program.output.step.windows == windows
    assert Here().judge(case).verdict == verdict(case) == "pass"
    assert verdict(case, lambda x, w: (x, w[..., ::-1])) == "wrong"


@both
@pytest.mark.parametrize("lost", [jnp.isnan, jnp.isinf], ids=["NaN", "infinity"])
def test_a_kernel_that_loses_what_is_not_finite_is_wrong_from_the_second_version_of_the_data(geometry, lost):
    def cleaned(*operands):
        return [jnp.where(lost(x), 0, x) for x in operands]

    old, new = (Case(geometry, data_version=version) for version in (1, 2))
    assert [verdict(new), verdict(old, cleaned), verdict(new, cleaned, as_jax=True)] == ["pass", "pass", "wrong"]
    # A target's convolution may be an FFT, which keeps a NaN but turns an infinity into anything.
    assert verdict(new, cleaned) == ("inexact" if (geometry, lost) == (CONV, jnp.isinf) else "wrong")


@both
def test_most_of_a_result_stays_exact_beside_nan_and_infinity(geometry):
    results = {fill.name: fill.evaluation.results[0] for fill in Fills.of(Case(geometry, data_version=2), Device())}
    for name, is_special in (("NaN", np.isnan), ("infinity", np.isinf)):
        x = results[name]
        assert is_special(x.value).any() and (np.isfinite(x.value) & (x.radius == 0)).mean() > 0.5


@pytest.mark.parametrize("op", ["conv", "dot"])
def test_drawn_cases_have_mixed_operands_and_the_second_version_of_the_data(op):
    cases = drawn(200, SMALL, ops=[op], contexts=[])
    assert {case.data_version for case in cases} == {2}
    assert len({(case.dtype, case.rhs_dtype) for case in cases if case.rhs_dtype}) >= 5


@both
@pytest.mark.parametrize(
    "dtypes",
    [("int8", "int32", "uint8"), ("bfloat16", "float32", "float32"), ("float8_e5m2", "float32", "float8_e4m3fn")],
    ids=lambda dtypes: f"{dtypes[0]}-{dtypes[2]}",
)
def test_each_operand_keeps_its_own_type(geometry, dtypes):
    case = Case(geometry, *dtypes)
    assert Here().judge(case).verdict == "pass"
    assert (
        verdict(case, lambda a, b: (a, b.astype(case.dtype).astype(b.dtype if b.itemsize > 1 else a.dtype))) == "wrong"
    )
