"""Sums and conversions are held to what backends really do, in the worst case and statistically."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from scipy import stats

from opsuite import Attention, Case, Context, Dot, Neighbour, ScaledDot, Transform
from opsuite.device.server import Server
from opsuite.importer import references
from opsuite.oracle import noise
from opsuite.oracle.compare import compare
from opsuite.oracle.evidence import mismatch_in
from opsuite.oracle.fills import Fills
from opsuite.oracle.pattern import Look
from opsuite.program.assumptions import Assumptions, hardware_of
from opsuite.program.dice import Dice
from opsuite.program.enclosure import Enclosure
from opsuite.program.promises import Device, Liberties
from opsuite.program.types import Type
from opsuite.protocol.requests import Check
from opsuite.protocol.settings import Settings

BF16, F32 = ml_dtypes.bfloat16, np.float32
RANDOM = np.random.default_rng(0)
CPU = Device()


def judged(function, arrays, result, device=CPU):
    program = references.read(function, [Type(x.shape, x.dtype.name) for x in arrays]).steps.program
    fills = Fills(program, 0, device, given=dict(zip(program.inputs, arrays)))
    fill = fills.on_given()
    return fills, fill, compare(fills, fill, np.asarray(result))


def verdict(*arguments):
    return judged(*arguments)[2].verdict


def kept(x, digits, rounding=np.rint):
    fraction, exponent = np.frexp(x)
    return np.ldexp(rounding(np.ldexp(fraction, digits)), exponent - digits)


def summed(x, digits=24, rounding=np.rint):
    total = np.zeros(len(x))
    for column in x.T:
        total = kept(total + column, digits, rounding)
    return total.astype(F32)


def rows(x):
    return x.sum(1)


SUMS = {
    "normal": RANDOM.normal(size=(16, 2000)),
    "positive": RANDOM.uniform(1, 2, size=(16, 2000)),
    "equal terms": np.repeat(RANDOM.uniform(1, 2, size=(16, 1)), 2000, 1),
    "few values": RANDOM.choice([0.1, 0.7, 1.3], size=(16, 2000)),
    "sorted": np.sort(RANDOM.normal(size=(16, 2000))),
    "absorbed": np.concatenate([np.ones((16, 1)), RANDOM.uniform(3e-8, 5e-8, size=(16, 2000))], 1),
    "outliers that cancel": np.concatenate([np.full((1, 1), 1e6), RANDOM.normal(size=(1, 500)), [[-1e6]]], 1),
}


@pytest.mark.parametrize("name", SUMS)
def test_a_sum_in_any_order_is_within_the_noise(name):
    x = SUMS[name].astype(F32)
    for result in (summed(x), summed(x[:, ::-1]), summed(x[:, ::2]) + summed(x[:, 1::2]), x.sum(1)):
        assert verdict(rows, [x], result) == "pass"


@pytest.mark.parametrize("name", ["normal", "positive"])
@pytest.mark.parametrize(("digits", "rounding"), [(24, np.trunc), (18, np.rint)])
def test_a_sum_within_the_worst_case_may_still_lose_precision(name, digits, rounding):
    x = SUMS[name].astype(F32)
    fills, fill, comparison = judged(rows, [x], summed(x, digits, rounding))
    assert (comparison.verdict, comparison.is_statistical) == ("wrong", True)
    assert mismatch_in(fills, fill, comparison, 0).pattern.look == Look.LOST_PRECISION


def test_a_matrix_unit_may_truncate_and_a_cpu_may_not():
    a, b = SUMS["positive"].astype(F32), np.ones((2000, 1), F32)
    result = summed(a, 24, np.trunc)[:, None]

    def product(a, b):
        return jnp.dot(a, b, precision="highest")

    assert [verdict(product, [a, b], result, device) for device in (CPU, Device("gpu"))] == ["wrong", "pass"]


def test_one_addition_and_one_conversion_round_to_the_nearest():
    x, y = RANDOM.uniform(1, 2, size=(2, 100)).astype(F32)
    faithful = Device(assume=("rounding=faithful",))
    for function, arrays, truncated in [
        (jnp.add, [x, y], kept(x.astype(float) + y / 64, 24, np.trunc).astype(F32)),
        (lambda x: x.astype(BF16), [x], kept(x, 8, np.trunc).astype(BF16)),
    ]:
        arrays = [x, y / 64][: len(arrays)]
        assert verdict(function, arrays, function(*arrays)) == "pass"
        assert [verdict(function, arrays, truncated, device) for device in (CPU, faithful)] == ["wrong", "pass"]


def test_a_thousand_bfloat16_ones_sum_to_a_thousand():
    arrays = [np.ones((1, 1024), BF16), np.ones((1024, 1), BF16)]
    assert [verdict(jnp.dot, arrays, np.full((1, 1), n, BF16)) for n in (1024, 1016, 256)] == ["pass", "wrong", "wrong"]


def test_a_conversion_may_be_skipped_only_with_excess_precision():
    x = RANDOM.normal(size=50).astype(F32)

    def there_and_back(x):
        return x.astype(BF16).astype(F32)

    strict = Device(excess_precision=False)
    assert [verdict(there_and_back, [x], x, device) for device in (CPU, strict)] == ["pass", "wrong"]
    assert verdict(there_and_back, [x], there_and_back(x), strict) == "pass"


@pytest.mark.parametrize(("factor", "wanted"), [(1, "pass"), (-1, "wrong"), (1000, "wrong")])
def test_a_reference_that_scales_to_the_largest_fp8_is_still_a_bound(factor, wanted):
    def quantised(x, w):
        scale = abs(x).max(1, keepdims=True) / 448
        return (x / scale).clip(-448, 448).astype(jnp.float8_e4m3fn).astype(F32) @ w * scale

    arrays = [RANDOM.normal(size=shape).astype(F32) for shape in ((4, 256), (256, 4))]
    device = Device(liberties=Liberties.of([Type((), "float32")]))
    assert verdict(quantised, arrays, factor * quantised(*map(jnp.asarray, arrays)), device) == wanted


def test_an_integer_in_doubt_does_not_become_nan():
    x = np.array([1e20, 3], F32)

    def through_integers(x):
        return x.astype("int32").astype(F32)

    assert [verdict(through_integers, [x], np.array([n, 3], F32)) for n in (7, np.nan)] == ["pass", "wrong"]


def test_a_value_that_may_cancel_to_zero_may_give_nan():
    x = np.array([1e-9, 2e-9], F32)

    def ratio(x):
        difference = abs((x + 1) - 1)
        return difference / difference

    assert verdict(ratio, [x], np.full(2, np.nan, F32)) == "pass"


def test_the_odds_of_a_false_alarm_are_as_the_manual_says():
    """For errors that are normal, with the deviation that their bounds allow, and no help from the pooled noise."""
    x = Enclosure(RANDOM.uniform(1, 2, 200_000), "float32", error=np.full(200_000, 1e-7))
    loudness = np.sqrt(np.mean([np.mean((Dice(n, {}).settled(x).value - x.value) ** 2) for n in (0, 1, 2, 3, 5, 6)]))
    deviations = loudness / (1e-7 / np.sqrt(3))
    assert deviations > 2.8
    real = np.linspace(0, 12, 12_001)
    walks = noise.WALKS * 4 // 5
    every_walk_is_nearer = (2 * stats.norm.cdf(real / noise.MARGIN / 2.8) - 1) ** walks
    assert np.trapezoid(2 * stats.norm.pdf(real) * every_walk_is_nearer, real) < 1e-12


@pytest.mark.parametrize(
    ("platform", "kind", "hardware"),
    [
        ("tpu", "TPU v4", "tpu_v5e"),
        ("tpu", "TPU v5 lite", "tpu_v5e"),
        ("tpu", "TPU v5", "tpu_v5p"),
        ("tpu", "TPU v6 lite", "tpu_v6e"),
        ("tpu", "TPU7x", "tpu_7x"),
        ("iree_cpu", "default", "cpu"),
        ("iree_cuda", "default", "gpu"),
        ("tt", "Wormhole", "any"),
    ],
)
def test_the_hardware_follows_from_the_names_of_a_device(platform, kind, hardware):
    assert hardware_of(platform, kind) == hardware


def test_a_compiler_on_a_cpu_has_the_arithmetic_of_a_cpu():
    compiler = Device("plugin", hardware="cpu").assumptions
    assert compiler == Assumptions(convolution="transforms", scatter="element", nan_order="unspecified")


def test_two_additions_may_overflow_where_their_exact_sum_does_not():
    x = np.array([[-8, -11, -11]], ml_dtypes.float8_e4m3b11fnuz)
    in_order = x[:, 0] + x[:, 1] + x[:, 2]
    assert np.isnan(in_order).all() and verdict(lambda x: jax.lax.reduce_sum(x, [1]), [x], in_order) != "wrong"


def test_a_partial_sum_may_overflow_the_accumulator():
    x = np.array([[2.0**127, 2.0**127, -(2.0**127)]] * 2, BF16)
    assert verdict(jnp.dot, [x, np.ones((3, 2), BF16)], np.full((2, 2), np.inf, BF16)) != "wrong"


@pytest.mark.skipif(not hasattr(jax.lax, "scaled_dot"), reason="this JAX has no scaled_dot")
def test_a_scaled_integer_may_overflow_and_spoil_a_product_with_zero():
    case = Case(ScaledDot(lhs_free=(1,), contracting=(2,), rhs_free=(1,), lhs_scale="float8_e8m0fnu"), "int8", "f32")
    program = case.plan.reference
    arrays = np.int8([[3, 1]]), np.int8([[0], [1]]), np.array([[2.0**127]], ml_dtypes.float8_e8m0fnu)
    fills = Fills(program, 0, CPU, given=dict(zip(program.inputs, arrays)))
    assert compare(fills, fills.on_given(), F32([[np.nan]])).verdict != "wrong"


def test_a_tie_that_a_backend_keeps_is_within_the_noise():
    """Two equal logits make an output exactly 0, where every random error would tip the ReLU after it."""
    context = Context(
        transforms=(Transform("grad"), Transform("vmap", (2,), (2,))),
        neighbours=(Neighbour("pad", axis=1, low=-1), Neighbour("relu")),
    )
    case = Case(Attention(queries=31, keys=31, key_heads=2, head_dim=64), "float16", context=context, seed=2)
    assert Server(Settings()).answer(Check(case)).passed


@pytest.mark.parametrize(("rounding", "wanted"), [(np.trunc, "wrong"), (np.rint, "pass")])
def test_a_kernel_may_round_twice_but_not_cut_its_result_off(rounding, wanted):
    x = RANDOM.uniform(1, 9, size=500).astype(BF16)
    kernel = Device(liberties=Liberties.of([Type(x.shape, "bfloat16")]))
    result = kept(np.sqrt(x.astype(float)) * 3 + 1, 8, rounding).astype(BF16)
    assert verdict(lambda x: (jnp.sqrt(x.astype(F32)) * 3 + 1).astype(BF16), [x], result, kernel) == wanted


def test_a_running_mean_may_round_at_each_zero():
    x = F32(RANDOM.uniform(size=(8, 1024)) < 0.003)
    mean = np.zeros(8, F32)
    for count, column in enumerate(x.T, 1):
        mean += (column - mean) / F32(count)
    kernel = Device(liberties=Liberties.of([Type(x.shape, "float32")]))
    assert verdict(lambda x: x.mean(1), [x], mean, kernel) == "pass"


def test_the_gradient_of_a_product_with_a_vector_may_round_each_term():
    case = Case(
        Dot(lhs_free=(2,), contracting=(1,), rhs_free=(2,)),
        "bf16",
        context=Context(transforms=(Transform("grad", (1,)),)),
    )
    program = case.plan.reference
    values = {(2, 1): [-0.29296875, 0.40625], (1, 2): [1, 1], (2, 2): [-0.78125, 0.2080078125, 0.1591796875, 0.5703125]}
    given = {name: np.array(values[x.type.shape], BF16).reshape(x.type.shape) for name, x in program.inputs.items()}
    fills = Fills(program, 0, Device("gpu"), given=given)
    assert compare(fills, fills.on_given(), np.array([[0.29296875, 0.169921875]], BF16)).verdict == "pass"


def test_many_groups_do_not_make_a_matrix_product_of_a_ragged_gradient():
    geometry = {"lhs_free": [3], "groups": 5}
    context = {"transforms": [{"kind": "grad", "operands": [1]}]}
    program = Case.from_json(
        {"op": "ragged_dot", "geometry": geometry, "dtype": "f16", "context": context}
    ).plan.reference
    given = {
        "a": np.float16([-0.6474609375, 1.7373046875, -1.6826171875]),
        "b": np.ones(5, "float16"),
        "sizes": np.int32([0, 1, 2, 0, 0]),
        "g1": np.float16([-0.82080078125, -1.5517578125, -1.1611328125]),
    }
    fills = Fills(program, 0, Device("gpu"), given=given)
    assert compare(fills, fills.on_given(), np.float16([0, 0.53125, -0.741210938, 0, 0])).verdict == "pass"
    assert compare(fills, fills.on_given(), np.float16([0, 0.53125, -0.735, 0, 0])).verdict == "wrong"
