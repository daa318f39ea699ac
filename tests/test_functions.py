"""Each function is held to its budget: alone, among other steps, in a kernel and on other hardware."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from function_tools import FAULTS, off_by
from jax import lax
from judging import Here

import opsuite
from opsuite.cases.case import Case
from opsuite.importer import references
from opsuite.oracle.compare import outside
from opsuite.program.dtypes import DTYPES
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Evaluation
from opsuite.program.promises import Device
from opsuite.program.types import Type
from opsuite.protocol.settings import Settings
from opsuite.steps import gamma
from opsuite.steps.allowances import HIGHEST, Accuracy
from opsuite.steps.budgets import budget

KINDS = {"div": "divide", "exp": "exponential"}


def graph(fault, among_others):
    names = ["x0", "x1"][: fault.arity]
    inputs = [{"name": name, "shape": [256], "dtype": fault.dtype} for name in names]
    steps = [{"kind": KINDS.get(fault.name, fault.name), "of": names}]
    if among_others:
        steps.append({"kind": "add", "of": ["x0", "x0"]})
    results = [f"t{index}" for index in range(len(steps))]
    return Case.from_json({"op": "graph", "geometry": {"inputs": inputs, "steps": steps, "results": results}})


@pytest.mark.parametrize("among_others", [False, True])
@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_graph_catches_a_faulty_function(fault, among_others, monkeypatch):
    case = graph(fault, among_others)
    assert Here().judge(case).verdict == "pass"
    monkeypatch.setattr(lax, fault.name, fault.wrong)
    assert Here().judge(case).verdict == "wrong"


def judged_kernel(kernel, reference, arity, dtype):
    here = Here(ARGS=dict.fromkeys("xy"[:arity], "n"), DOMAIN={"dtypes": [dtype]}, kernel=kernel, reference=reference)
    return here.judge(Case.from_json({"op": "kernel", "geometry": {"sizes": {"n": 256}}, "dtype": dtype})).verdict


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_kernel_of_one_function_is_held_to_its_budget(fault):
    assert judged_kernel(fault.right, fault.right, fault.arity, fault.dtype) == "pass"
    assert judged_kernel(fault.wrong, fault.right, fault.arity, fault.dtype) == "wrong"


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_larger_kernel_may_take_its_sigmoid_from_a_tanh_but_not_cut_it_off(dtype):
    def reference(x):
        return x * jax.nn.sigmoid(x)

    x = jnp.linspace(-6, 6, 193).astype(dtype)
    opsuite.assert_close(x * (0.5 * jnp.tanh(0.5 * x) + 0.5), reference, x)
    with pytest.raises(opsuite.WrongResult):
        opsuite.assert_close(jnp.where(x < -4, 0, reference(x)), reference, x)


def enclosure_of(function, *arrays, device=None):
    arrays = [np.asarray(array, np.float32) for array in arrays]
    program = references.read(function, [Type(array.shape, "float32") for array in arrays]).steps.program
    inputs = {name: Enclosure.of(array, "float32") for name, array in zip(program.inputs, arrays)}
    return Evaluation.of(program, inputs, device or Device()).results[0]


def allows(enclosure, value):
    with np.errstate(all="ignore"):
        return not outside(np.broadcast_to(np.asarray(value, float), enclosure.value.shape), enclosure).any()


@pytest.mark.parametrize(
    ("function", "arguments", "allowed"),
    [
        (lambda x: jnp.arctan2(x - x, x - x), [1.0], [0, np.pi, -np.pi]),
        (lambda x, y: jnp.arctan2(jnp.sin(x) - y, -y), [0.5, np.sin(0.5)], [3.1415926, -3.1415926]),
        (lambda x, y: lax.rem(jnp.exp(x), y), [np.log(6), 3.0], [0, 2.9999998]),
        (lambda x, y: (jnp.sin(x) - y) ** 2.0, [0.5, np.sin(0.5)], [0]),
        (lambda x: 2 * jnp.arccos(x), [1.0], [0]),
    ],
)
def test_doubt_is_no_permission_for_nan(function, arguments, allowed):
    enclosure = enclosure_of(function, *arguments)
    assert all(allows(enclosure, value) for value in allowed)
    assert not any(allows(enclosure, value) for value in (np.nan, np.inf, 100))


def test_an_overflow_of_the_reference_is_not_asked_of_a_logarithm_that_cancels_it():
    steps = [
        {"kind": "exponential", "of": ["x0"]},
        {"kind": "power", "of": ["t0", "x0"]},
        {"kind": "log", "of": ["t1"]},
    ]
    geometry = {"inputs": [{"name": "x0", "shape": [3]}], "steps": steps, "results": ["t2"]}
    program = Case.from_json({"op": "graph", "geometry": geometry}).plan.reference
    given = {"x0": Enclosure.of(np.float32([-45.5, 800, 2]), "float32")}
    (result,) = Evaluation.of(program, given, Device()).results
    assert np.isinf(result.radius).tolist() == [True, True, False]


def test_a_remainder_of_doubtful_operands_is_tight_away_from_its_jumps():
    enclosure = enclosure_of(lambda x, y: lax.rem(jnp.exp(x), y), np.log(7), 3.0)
    assert allows(enclosure, 1) and not allows(enclosure, 1.001)


TPU = Device("tpu", hardware="tpu_v5e")


def test_only_a_tpu_may_work_out_a_remainder_from_the_rounded_quotient():
    a, b = np.random.default_rng(0).uniform(1, 1000, (2, 500)).astype("float32")
    b /= 997
    as_on_a_tpu = a - np.trunc(a * (1 / b) * np.float32(1 - 2e-5)) * b
    assert allows(enclosure_of(lax.rem, a, b, device=TPU), as_on_a_tpu)
    assert not allows(enclosure_of(lax.rem, a, b), as_on_a_tpu)


@pytest.mark.parametrize(("name", "ulps"), [("log", 4030), ("tanh", 1365), ("exp", 116)])
def test_a_right_tpu_passes_its_own_table_and_not_a_later_ones(name, ulps):
    x = np.linspace(0.01, 3, 500, dtype="float32")
    exact = getattr(np, name)(x.astype(float))
    result = exact + ulps * np.ldexp(1.0, np.frexp(exact)[1] - 24)
    function = getattr(lax, name)
    assert allows(enclosure_of(function, x, device=TPU), result)
    assert allows(enclosure_of(function, x, device=Device("plugin")), result)
    assert not allows(enclosure_of(function, x, device=dataclasses.replace(TPU, hardware="tpu_v6e")), result)


def test_one_budget_may_stand_for_all(monkeypatch):
    fault = FAULTS["sqrt 15 ulps off"]
    monkeypatch.setattr(lax, fault.name, fault.wrong)
    assert Here(settings=Settings(assume=("ulps=16",))).judge(graph(fault, False)).verdict == "pass"


@pytest.mark.parametrize("dtype", [name for name, dtype in DTYPES.items() if dtype.inexact])
def test_an_unknown_backend_gets_the_worst_budget_of_all(dtype):
    assert budget("log", dtype, "any") == max(budget("log", dtype, each) for each in ("cpu", "gpu", "tpu_v5e"))


@pytest.mark.parametrize(
    ("asked", "read"),
    [
        (lax.AccuracyMode.HIGHEST, HIGHEST),
        (lax.Tolerance(ulps=3), Accuracy("tolerance", ulps=3)),
        (lax.Tolerance(atol=1e-6, rtol=1e-3), Accuracy("tolerance", atol=1e-6, rtol=1e-3)),
    ],
)
def test_an_accuracy_is_read_from_a_module_and_spelt_again(asked, read):
    def step_of(function):
        return references.read(function, [Type((2,), "float32")]).steps.program.output.step

    step = step_of(lambda x: lax.exp(x, accuracy=asked))
    assert step.accuracy == read
    assert step_of(eval(f"lambda x: {step.call('x')}")) == step


def test_a_backend_is_held_to_the_accuracy_that_it_is_asked_for():
    x = np.linspace(0.01, 3, 50, dtype="float32")
    result = off_by(50, np.exp(x.astype(float)).astype("float32"))

    def is_allowed(accuracy, device):
        return allows(enclosure_of(lambda x: lax.exp(x, accuracy=accuracy), x, device=device), result)

    assert is_allowed(None, TPU)
    assert not is_allowed(lax.AccuracyMode.HIGHEST, TPU)
    assert not is_allowed(lax.Tolerance(ulps=10), TPU)
    assert is_allowed(lax.Tolerance(rtol=1e-4), Device())


def test_the_extended_gamma_functions_agree_with_scipy():
    x = np.array([-100.3, -7.5, -0.2, 1e-9, 0.3, 1.7, 11.9, 12.1, 1e9 + 0.5])
    np.testing.assert_allclose(gamma.log_gamma(x.astype(np.longdouble)), scipy.special.gammaln(x), 1e-13)
    np.testing.assert_allclose(gamma.digamma(x.astype(np.longdouble)), scipy.special.digamma(x), 1e-12)


def test_tanh_may_lose_more_only_without_a_fused_multiply_add():
    result = np.tanh(6.0) - 6.5 * 2.0**-24
    assert not allows(enclosure_of(jnp.tanh, [6.0]), result)
    assert allows(enclosure_of(jnp.tanh, [6.0], device=Device(has_fma=False)), result)
