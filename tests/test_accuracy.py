"""`opsuite accuracy`, and the sweeps that it is made of."""

import json
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from function_tools import FAULTS, off_by
from jax import lax
from judging import Here

from opsuite.cases.case import Case
from opsuite.cases.script import render
from opsuite.cli.main import main
from opsuite.errors import CaseError
from opsuite.ops.accuracy.functions import CONVERT, SWEPT, function_named
from opsuite.ops.accuracy.geometry import Sweep, spelt_arguments
from opsuite.ops.accuracy.samples import sample
from opsuite.oracle.fills import Fills
from opsuite.program.promises import Device
from opsuite.results.outcome import LOST_DIGITS, MISSED_TOLERANCE, WRONG_VALUES
from opsuite.steps.allowances import Accuracy


def swept(function, implementation, dtype="float32", **fields):
    return Here(**{function: implementation}).judge(Case(Sweep(function=function, **fields), dtype), measure=True)


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_sweep_catches_a_faulty_function(fault):
    assert swept(fault.name, fault.right, fault.dtype).verdict == "pass"
    assert swept(fault.name, fault.wrong, fault.dtype).symptom == WRONG_VALUES


@pytest.mark.parametrize(
    ("function", "dtype", "wrong"),
    [
        ("sqrt", "float64", lambda x: off_by(1, lax.sqrt(x))),
        ("log", "float16", lambda x: off_by(3, lax.log(x))),
        ("log1p", "float32", lambda x: lax.log(1 + x)),
        ("exp", "float32", lambda x: lax.exp(jnp.minimum(x, 88.0))),
        ("sin", "float32", lambda x: lax.sin(lax.rem(x, jnp.float32(2 * np.pi)))),
        ("sqrt", "complex64", lambda x: jnp.conj(lax.sqrt(jnp.conj(x) + 1e-20j))),
        ("tanh", "float8_e4m3fn", lambda x: jnp.clip(x, -1, 1)),
    ],
)
def test_a_sweep_catches_other_faults_of_the_kind(function, dtype, wrong):
    assert swept(function, wrong, dtype).symptom == WRONG_VALUES


def test_a_conversion_that_truncates_is_caught():
    def truncated(x, dtype):
        return lax.bitcast_convert_type((lax.bitcast_convert_type(x, "uint32") >> 16).astype("uint16"), dtype)

    case = Case(Sweep(function=CONVERT), "float32", "bfloat16")
    assert Here().judge(case).verdict == "pass"
    assert Here(convert_element_type=truncated).judge(case).verdict == "wrong"


def test_one_wrong_value_of_a_narrow_type_is_found_and_measured():
    outcome = swept("exp", lambda x: jnp.where(x == 2.75, off_by(7, lax.exp(x)), lax.exp(x)), "bfloat16")
    measurement = outcome.measurement
    assert (measurement.at, measurement.budget) == ("2.75", 0.5) and 6 < measurement.ulps < 9
    assert [(breach.region, breach.count) for breach in measurement.breaches] == [("+moderate", 1)]
    assert measurement.judged + measurement.unjudged == 2**16


def with_slope(function, slope):
    result = jax.custom_jvp(lambda x: function(x))
    result.defjvp(lambda primals, tangents: (function(*primals), tangents[0] * slope(*primals)))
    return lambda x: result(x)


@pytest.mark.parametrize(
    ("function", "slope", "symptom"),
    [
        ("tanh", lambda x: (2 * lax.exp(-abs(x)) / (1 + lax.exp(-2 * abs(x)))) ** 2, ""),
        ("tanh", lambda x: 1 - lax.tanh(x) ** 2, LOST_DIGITS),
        ("tanh", lambda x: 1 - lax.tanh(x), WRONG_VALUES),
        ("expm1", lambda x: lax.expm1(x) + 1, LOST_DIGITS),
        ("asinh", lambda x: lax.rsqrt(x * x + 1), LOST_DIGITS),
        ("log", lambda x: 1.0001 / x, WRONG_VALUES),
    ],
)
def test_a_derivative_that_loses_its_digits_is_told_from_a_wrong_one(function, slope, symptom):
    assert swept(function, with_slope(getattr(lax, function), slope), derivative="both").symptom == symptom


def test_a_gradient_is_judged_apart_from_the_tangent():
    doubled = jax.custom_vjp(lambda x: lax.exp(x))
    doubled.defvjp(lambda x: (lax.exp(x), lax.exp(x)), lambda y, g: (2 * g * y,))
    assert swept("exp", lambda x: doubled(x), derivative="reverse").symptom == WRONG_VALUES


@pytest.mark.parametrize("function", [name for name, each in SWEPT.items() if each.slopes])
def test_each_true_derivative_matches_finite_differences(function):
    def reference(arguments, **fields):
        sweep = Sweep(function=function, arguments=spelt_arguments(arguments, "float64"), **fields)
        return next(iter(Fills.of(Case(sweep, "float64"), Device()))).evaluation.results[0].value

    points = np.array([[-2.3, -0.6, 0.3, 0.8, 1.7, 31.4], [1.9, 0.7, 2.0, -1.3, 0.6, 1.1]])[: SWEPT[function].arity]
    for operand in range(len(points)):
        step = 1e-6 * np.eye(len(points))[operand][:, None]
        differences = (reference(points + step) - reference(points - step)) / 2e-6
        inside = np.isfinite(differences)
        assert inside.sum() >= 2
        slopes = reference(points, derivative="forward", operand=operand)
        np.testing.assert_allclose(slopes[inside], differences[inside], 1e-6, 1e-8)


def test_a_tolerance_is_kept_or_refused():
    def refusing(x, accuracy):
        raise ValueError("the requested accuracy cannot be met")

    def judged(implementation):
        return swept("tanh", implementation, accuracy=Accuracy("tolerance", ulps=1), arguments="0.3 0.9")

    assert judged(lambda x, accuracy: off_by(3, np.tanh([0.3, 0.9]).astype("float32"))).symptom == MISSED_TOLERANCE
    assert judged(lambda x, accuracy: off_by(30, lax.tanh(x))).symptom == WRONG_VALUES
    assert judged(refusing).verdict == "unsupported"


def test_a_target_is_called_for_each_function():
    for function in SWEPT:
        case = Case(Sweep(function=function), "float16", "float32" if function == CONVERT else None)
        assert f"target.{function}(" in render(case.plan, [function]).definitions


def test_a_helper_of_another_target_is_not_taken_for_an_elementwise_function():
    members = {"dot_general": lambda *arguments: lax.dot_general(*arguments), "div": lambda a, b: -(-a // b)}
    assert "accuracy" not in Here(**members).subject.domain.ops
    assert "div" in Here(**members, DOMAIN={"ops": ["dot", "accuracy"]}).subject.members


def test_the_parts_of_all_float32_hold_each_value_once():
    parts = [Sweep(exhaustive=True, part=part, parts=2**24).values("float32") for part in (0, 1, 2**24 - 1)]
    assert np.hstack(parts).view("uint32")[0].tolist() == [*range(512), *range(2**32 - 256, 2**32)]


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_a_sample_holds_the_edges_and_the_branch_points(dtype):
    limits = np.finfo(dtype)
    wanted = [0, 1, -1, limits.max, limits.tiny, np.inf]
    wanted += [1j, -1j] if dtype == "complex64" else [np.nextafter(limits.dtype.type(1), 2)]
    with np.errstate(invalid="ignore"):
        assert [x for x in wanted if not (sample(dtype, 1) == x).any()] == []


def test_functions_go_by_the_names_that_users_type():
    names = ["sigmoid", "jax.nn.sigmoid", "stablehlo.exponential_minus_one", "arctan2", "divide", "Tanh"]
    assert list(map(function_named, names)) == ["logistic", "logistic", "expm1", "atan2", "div", "tanh"]


@pytest.mark.parametrize(
    ("fields", "dtype", "message"),
    [
        ({"function": "erf"}, "complex64", "not swept on complex"),
        ({"arguments": "one"}, "float32", "must be numbers"),
        ({"function": "div", "arguments": "1"}, "float32", "is 2 numbers"),
        ({"arguments": "1e300"}, "float32", "does not hold"),
        ({"exhaustive": True}, "float64", "only float32"),
    ],
)
def test_a_bad_sweep_is_refused(fields, dtype, message):
    with pytest.raises(CaseError, match=message):
        Case(Sweep(**fields), dtype)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tnah"], "did you mean tanh?"),
        (["exp", "--dtype", "int32"], "exp is not swept on int32"),
        (["--exhaustive", "--dtype", "float16"], "--exhaustive sweeps float32"),
    ],
)
def test_bad_input_is_said_plainly(arguments, message, tmp_path, capsys):
    assert main(["accuracy", *arguments, "--db", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err


TARGET = """\
import jax.numpy as jnp
from jax import lax

DOMAIN = {{"dtypes": ["bfloat16"], "where": {{"slope": False}}}}

def sqrt(x):
    return jnp.where({}, 1.25, 1).astype(x.dtype) * lax.sqrt(x)
"""


def test_a_search_finds_a_single_wrong_value_in_each_of_two_regions(tmp_path):
    (tmp_path / "roots.py").write_text(TARGET.format("(x == 2048) | (x == 3)"))
    flags = ["--target", str(tmp_path / "roots.py"), "--workers", "1", "--db", str(tmp_path / "db")]
    assert main(["fuzz", "--cases", "6", "--seed", "1", "--json", str(tmp_path / "out.json"), *flags]) == 1
    (finding,) = json.loads((tmp_path / "out.json").read_text())["findings"]
    assert finding["count"] == 2 and finding["conditions"][0]["region"] == ["+huge", "+moderate"]


def test_a_complex_formula_may_flush_a_part_that_is_nearly_subnormal():
    def with_flushed_part(x, y):
        return x / y * 1.06

    for y, verdict in (("1.48e-37+3.6e-38j", "pass"), ("1.48e-30+3.6e-31j", "wrong")):
        outcome = swept("div", with_flushed_part, "complex64", derivative="both", arguments=f"1e-21,{y}")
        assert outcome.verdict == verdict


def test_a_fault_is_shrunk_and_once_accepted_hides_none_in_another_region(tmp_path, capsys):
    target = tmp_path / "roots.py"
    database = ["--db", str(tmp_path / "db")]

    def run(condition):
        target.write_text(TARGET.format(condition))
        flags = ["--target", str(target), "--workers", "1", "--shrink-time", "20", "--json", str(tmp_path / "out.json")]
        status = main(["accuracy", *flags, *database])
        return status, json.loads((tmp_path / "out.json").read_text())

    status, result = run("x > 2000")
    (finding,) = result["findings"]
    (line,) = result["accuracy"]
    assert (status, line["function"], line["dtype"], line["budget"]) == (1, "sqrt", "bfloat16", 0.5)
    assert line["ulps"] > 30 and float(line["at"]) > 2000
    assert float(finding["case"]["geometry"]["arguments"]) > 2000
    assert [condition["region"] for condition in finding["conditions"]] == [["+huge"]]
    assert "wrong (NEW)" in capsys.readouterr().out
    assert (
        "WRONG RESULT" in subprocess.run([sys.executable, finding["reproducer"]], capture_output=True, text=True).stderr
    )

    assert main(["accept", finding["id"], "--note", "reported", *database]) == 0
    status, result = run("(x > 2000) | (x == 3)")
    assert status == 1
    assert sorted(each["known"] for each in result["findings"]) == [False, True]
    assert [each["case"]["geometry"]["arguments"] for each in result["findings"] if not each["known"]] == ["3.0"]

    page = tmp_path / "report.html"
    assert main(["report", "--out", str(page), *database]) == 0
    assert 'aria-label="The error of sqrt in bfloat16"' in page.read_text() and 'class="bars bad"' in page.read_text()
