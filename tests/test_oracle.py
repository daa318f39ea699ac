"""The oracle in both directions: planted faults are caught, and other correct ways to compute pass."""

import dataclasses
import functools
import hashlib

import ml_dtypes
import numpy as np
import pytest
from core_tools import drawn, matmul, unrounded

from opsuite.cases.case import Case
from opsuite.cases.context import Constant, Context, Neighbour, Transform
from opsuite.ops.conv.geometry import Conv
from opsuite.ops.expand.geometry import Expand
from opsuite.ops.gemm.geometry import Gemm
from opsuite.oracle.compare import compare, outside
from opsuite.oracle.evidence import mismatch_of
from opsuite.oracle.fills import Fills
from opsuite.oracle.pattern import Pattern
from opsuite.program.dtypes import DTYPES, widen
from opsuite.program.enclosure import Enclosure
from opsuite.program.promises import Device
from opsuite.steps.window import Window
from opsuite.strategies.bounds import Bounds

BF16, F32 = ml_dtypes.bfloat16, np.float32
CPU, GPU = Device(), Device("gpu")


def fills_of(case, device=CPU):
    return Fills(case.plan.reference, case.seed, device)


def verdicts(case, compute, device=CPU):
    fills, dtype = fills_of(case, device), DTYPES[case.plan.reference.output.type.dtype].numpy
    with np.errstate(all="ignore"):
        return [
            (f.name, compare(fills, f, np.asarray(compute(*f.arrays.values())).astype(dtype)).verdict) for f in fills
        ]


def caught_by(*arguments):
    return {name for name, verdict in verdicts(*arguments) if verdict == "wrong"}


def looped(a, b, accumulator, order=slice(None), operands=None):
    """Rounds every product and every partial sum to `accumulator`."""
    a, b = (x.astype(operands or x.dtype).astype(accumulator) for x in (a, b))
    total = np.zeros((len(a), b.shape[1]), accumulator)
    for k in range(len(b))[order]:
        total = (total + (a[:, k, None] * b[k]).astype(accumulator)).astype(accumulator)
    return total


def tf32(x):
    return (x.view(np.uint32) & np.uint32(0xFFFFE000)).view(F32)


@pytest.mark.parametrize("dtype", [name for name, dtype in DTYPES.items() if dtype.inexact])
@pytest.mark.parametrize("k", [1, 7, 300])
def test_any_order_and_any_wider_accumulator_passes(dtype, k):
    case, own = matmul(5, k, 6, dtype), DTYPES[dtype].numpy
    wide = np.complex128 if own.kind == "c" else np.float64
    usual = F32 if own.itemsize < 4 else own
    for device, accumulator in [(CPU, usual), (CPU, wide), (Device(assume=("accumulator=result",)), own)]:
        for order in (slice(None), slice(None, None, -1)):
            compute = functools.partial(looped, accumulator=accumulator, order=order)
            assert {verdict for _, verdict in verdicts(case, compute, device)} == {"pass"}


@pytest.mark.parametrize("dtype", [name for name in DTYPES if name != "bool"])
@pytest.mark.parametrize("lost", [0, 17, 39])
def test_one_dropped_term_in_one_element_is_caught(dtype, lost):
    def faulty(a, b):
        a, b = widen(a, dtype), widen(b, dtype)
        result = a @ b
        result[2, 3] -= a[2, lost] * b[lost, 3]
        return result.astype(np.int8) if DTYPES[dtype].integer and DTYPES[dtype].bits <= 4 else result

    # These two cannot hold a sum of a few ones.
    result = "float32" if dtype in ("float4_e2m1fn", "float8_e8m0fnu") else None
    assert "exact" in caught_by(matmul(5, 40, 6, dtype, result), faulty)


def test_a_sum_too_long_to_count_every_product_is_weak():
    short, long = fills_of(matmul(4, 40, 4, "float8_e5m2")), fills_of(matmul(4, 4000, 4, "float8_e5m2"))
    assert list(short) and list(long) and (short.weak, long.weak) == (False, True)


def test_a_narrowed_operand_is_caught_unless_the_precision_allows_it():
    def narrowed(a, b):
        return tf32(a).astype(float) @ tf32(b)

    assert "precise" in caught_by(matmul(8, 64, 8), narrowed)
    assert not caught_by(matmul(8, 64, 8), narrowed, GPU)
    assert "precise" in caught_by(matmul(8, 64, 8, context=Context(precision="highest")), narrowed, GPU)
    assert caught_by(matmul(8, 64, 8), lambda a, b: looped(a, b, F32, operands=BF16), GPU)
    assert not caught_by(matmul(8, 64, 8), lambda a, b: looped(a, b, F32, operands=BF16), Device("tpu"))


def test_products_are_summed_in_float32_unless_that_assumption_is_off():
    def narrow(a, b):
        return looped(a, b, BF16)

    assert "long sum" in caught_by(matmul(3, 64, 3, "bf16", "f32"), narrow)
    assert caught_by(matmul(3, 600, 3, "bf16", context=Context(precision="BF16_BF16_F32")), narrow)
    assert "long sum" in caught_by(matmul(3, 600, 3, "bf16"), narrow)
    lax = Device(assume=("accumulator=result",))
    assert not caught_by(matmul(3, 600, 3, "bf16"), narrow, lax)
    assert not caught_by(matmul(3, 64, 3, "bf16", "f16"), narrow, lax)


def test_a_mapped_gradient_may_sum_its_batch_in_the_forward_result_type():
    context = Context(transforms=(Transform("vmap", (0,), size=3), Transform("grad", (1,))))

    def merged(a, b, g):
        return looped(a.reshape(-1, 4).T, g.reshape(-1, 5), BF16)

    assert not caught_by(matmul(2, 4, 5, "f32", "bf16", context=context), merged)


@pytest.mark.parametrize(("kind", "allowed"), [("vmap", True), ("scan", False)])
def test_a_gradient_is_summed_over_a_batch_where_the_batch_begins(kind, allowed):
    """The result does not depend on C, so `vmap` broadcasts it last, and its cotangents are summed first."""
    transforms = Transform(kind, (2,), size=3), Transform("grad")
    case = Case(Gemm(), context=Context(neighbours=(Neighbour("convert", dtype="bf16"),), transforms=transforms))
    assert bool(caught_by(case, lambda a, b, c, g: (g[0] + g[1] + g[2]).astype(F32) * b)) != allowed


def test_integers_wrap_and_never_pass_through_floats():
    assert not caught_by(matmul(4, 9, 4, "int8"), lambda a, b: a @ b)
    assert "precise" in caught_by(matmul(4, 9, 4, "int8"), lambda a, b: np.clip(a.astype(int) @ b, -128, 127))
    assert not caught_by(matmul(4, 9, 4, "uint64"), lambda a, b: a @ b)
    assert "precise" in caught_by(matmul(4, 1, 4, "int64"), lambda a, b: (a @ b).astype(float))


def test_a_neighbour_may_skip_an_intermediate_rounding():
    neighbours = Neighbour("convert", 0, dtype="f32"), Neighbour("convert", dtype="f32")
    case = matmul(4, 30, 4, "bf16", context=Context(neighbours=neighbours))
    assert not caught_by(case, lambda a, b: a @ b.astype(F32))
    assert not caught_by(case, lambda a, b: looped(a, b, BF16))
    assert caught_by(case, lambda a, b: a[:, 1:] @ b[1:].astype(F32))


def test_expand_is_judged_bit_for_bit():
    case = Case(Expand.of((64,), (3, 64), (1,)))
    assert not caught_by(case, lambda x: np.broadcast_to(x, (3, 64)))
    assert caught_by(case, lambda x: x + np.zeros((3, 64), F32)) == {"precise"}


CONV = Conv(windows=(Window(size=40, kernel=5, low=7, high=7),))


def test_fft_noise_is_inexact_on_a_gpu_and_wrong_on_a_cpu():
    def fft(x, w):
        spectrum = np.fft.fft(np.pad(x, [(0, 0), (0, 0), (7, 7)]), 64) * np.fft.fft(w, 64).conj()
        return np.fft.ifft(spectrum.astype(np.complex64)).real[..., :50]

    case = Case(CONV, context=Context(precision="highest"))
    assert {verdict for _, verdict in verdicts(case, fft, GPU)} == {"inexact"}
    assert caught_by(case, fft) and caught_by(case, lambda x, w: fft(x, w) + 0.01, GPU)


def test_fft_noise_may_open_the_derivative_of_a_relu():
    case = Case(CONV, context=Context(neighbours=(Neighbour("relu"),), transforms=(Transform("grad"),)))
    step = case.plan.uses[0].result.step

    def noisy(x, w, g):
        return step.adjoint(0, x.shape, np.where(step.evaluate(x * 1.0, w * 1.0) + 1e-6 > 0, g, 0), w)

    assert "exact" in caught_by(case, noisy) and not caught_by(case, noisy, Device(has_target=True))


def test_a_float64_that_is_held_in_two_float32_passes_on_a_tpu_only():
    def paired(x):
        high = x.astype(F32).astype(float)
        return high + (x - high).astype(F32)

    case = Case(Expand.of((64,), (64,), (0,)), "f64", context=Context(neighbours=(Neighbour("square"),)))
    assert not caught_by(case, lambda x: paired(paired(x) ** 2), Device("tpu"))
    assert caught_by(case, lambda x: paired(paired(x) ** 2))


def test_the_square_of_a_long_sum_is_still_bounded_tightly():
    case = matmul(4, 1024, 4, context=Context(neighbours=(Neighbour("square"),)))
    assert "long sum" in caught_by(case, lambda a, b: (a @ b.astype(float)) ** 2 * 1.01)


def test_a_target_s_slack_for_fft_is_that_of_its_own_type():
    def narrowed(x, w):
        return np.correlate(np.pad(x[0, 0].astype(np.complex64), 7), w[0, 0].conj().astype(np.complex64))[None, None]

    assert not caught_by(Case(CONV, "c64"), narrowed, Device(has_target=True))
    assert caught_by(Case(CONV, "c128"), narrowed, Device(has_target=True))


def test_a_complex_convolution_may_mix_its_components_in_the_operands_type():
    def gauss(x, w):
        def real(a, b):
            return np.correlate(np.pad(a[0, 0].astype(float), 7), b[0, 0].astype(float))[None, None]

        k1, k2, k3 = real(x.real + x.imag, w.real), real(x.real, w.imag - w.real), real(x.imag, w.real + w.imag)
        return k1 - k3 + 1j * (k1 + k2)

    assert not caught_by(Case(CONV, "c64", "c128"), gauss)
    assert caught_by(Case(CONV, "c64", "c128"), lambda x, w: gauss(x, w.conj()))


def test_steps_rounded_one_by_one_pass_for_any_program():
    cases = drawn(400, Bounds(max_elements=5000, max_work=50000), contexts=["neighbours", "transforms", "constants"])
    for case in cases:
        program, fills = case.plan.reference, fills_of(case)
        for fill in fills:
            values = {}
            for node in program.needed():
                if not node.step:
                    values[node] = fill.arrays[node.name]
                    continue
                dtype, operands = DTYPES[node.type.dtype], [widen(values[o], o.type.dtype) for o in node.operands]
                value = np.asarray(unrounded(node, *(x * 1.0 if dtype.inexact else x for x in operands)))
                value = value.real if dtype.kind == "float" else value
                values[node] = (value.astype(np.int8) if dtype.bits == 4 else value).astype(dtype.numpy)
            wrapped_u64 = any(node.type.dtype == "uint64" for node in program.nodes)
            assert wrapped_u64 or compare(fills, fill, values[program.output]).verdict == "pass", (case, fill.name)


@pytest.mark.parametrize(
    ("spoil", "where", "pattern"),
    [
        (lambda y: y.T, "scattered", "transposed (axes 0 and 1)"),
        (lambda y: np.where(np.arange(19) >= 16, 0, y), "in the last tile (past a multiple of 16) of axis 1", "zero"),
        (lambda y: np.where(np.arange(19)[:, None] < 2, np.nan, y), "in the low border (2 wide) of axis 0", "NaN"),
        (lambda y: 2 * y, "everywhere", "scaled by 2"),
        (lambda y: np.roll(y, 1, 0), "scattered", "shifted by 1 along axis 0"),
    ],
)
def test_evidence_says_where_and_how(spoil, where, pattern):
    fills = fills_of(Case(Expand.of((19, 19), (19, 19), (0, 1))))
    fill = next(iter(fills))
    found = mismatch_of(compare(fills, fill, spoil(fill.arrays["x"]).astype(F32)), "float32")
    assert (found.where, str(found.pattern)) == (where, pattern)
    assert Pattern.from_json(pattern) == found.pattern


@pytest.mark.parametrize("side", [19, 600])
def test_a_transposition_has_one_signature_at_any_size(side):
    fills = fills_of(Case(Expand.of((side, side), (side, side), (0, 1))))
    fill = next(iter(fills))
    assert mismatch_of(compare(fills, fill, fill.arrays["x"].T.astype(F32)), "float32").signature == "rearranged"


def test_saturation_is_named_and_shows_only_on_data_out_of_range():
    fills = fills_of(matmul(4, 3, 4, "int8"))
    for fill in fills:
        a, b = fill.arrays.values()
        comparison = compare(fills, fill, np.clip(a.astype(int) @ b, -128, 127).astype(np.int8))
        assert (comparison.verdict == "pass") == fill.in_range
        assert fill.in_range or str(mismatch_of(comparison, "int8").pattern) == "saturated"


@pytest.mark.older_jax
def test_the_data_of_version_1_never_changes():
    """Stored findings replay on this data. If this fails, the change needs a new `DATA_VERSION`."""
    released = list(DTYPES)[: list(DTYPES).index("uint4") + 1]
    cases = [matmul(3, 300, 2, dtype, seed=5) for dtype in released]
    cases += [Case(CONV, "bf16", "f32"), Case(Expand.of((300_000,), (300_000,), (0,)), "f16")]
    digest = hashlib.sha256()
    for case in cases:
        for fill in fills_of(dataclasses.replace(case, data_version=1)):
            for array in fill.arrays.values():
                digest.update(array.astype(np.complex128).tobytes())
    assert digest.hexdigest()[:16] == "a89c55d39298aeb9"


def test_data_that_no_thinning_makes_exact_is_weak_and_no_error():
    # A negative int8 becomes a uint32 near 2**32, which float32 must round however few there are.
    context = Context(neighbours=(Neighbour("convert", 1, dtype="int8"),), constants=(Constant(0, "splat"),))
    fills = [fills_of(matmul(2, 3, 2, "uint32", "float32", context=context, seed=seed)) for seed in range(8)]
    assert all(map(list, fills)) and any(each.weak for each in fills)


def test_one_part_of_a_complex_number_may_round_beside_an_infinite_one():
    enclosure = Enclosure(np.full(3, complex(-np.inf, 1)), "complex64", error=np.full(3, 0.01))
    actual = np.array([complex(-np.inf, 1.001), complex(-np.inf, 1.1), complex(np.inf, 1)])
    with np.errstate(invalid="ignore"):
        assert outside(actual, enclosure).tolist() == [False, True, True]


def test_a_lost_infinity_is_not_called_a_scaling():
    fills = Fills.of(matmul(19, 3, 19, data_version=2), CPU)
    fill = next(fill for fill in fills if fill.name == "infinity")
    with np.errstate(invalid="ignore"):
        right = np.matmul(*fill.arrays.values())
    found = mismatch_of(compare(fills, fill, np.where(np.isinf(right), F32(7), right)), "float32")
    assert found.wrong > 4 and found.pattern is None


def test_the_gradient_of_attention_may_flush_a_subnormal_weight():
    geometry = {"keys": 3, "key_heads": 2, "head_dim": 49, "bias": "1NTS", "window": [0, 4], "query_lengths": True}
    context = {"transforms": [{"kind": "grad", "operands": [3]}]}
    case = Case.from_json({"op": "attention", "geometry": geometry, "context": context, "seed": 1})
    last = [fill.evaluation.results[0].moved(lambda x: x[0, 1, 0, 2:]) for fill in Fills.of(case, CPU)]
    (small,) = [x for x in last if 1e-37 < x.value[0] < 1e-36]
    assert not outside(np.zeros(1), small).any() and outside(np.full(1, 1e-35), small).all()
