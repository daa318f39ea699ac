import itertools

import hypothesis
import pytest
from core_tools import CORE, drawn, matmul
from hypothesis import given

from opsuite.cases.condition import Condition
from opsuite.cases.context import Context
from opsuite.cases.domain import Domain
from opsuite.errors import InputError
from opsuite.ops import OPERATORS
from opsuite.ops.base import CONTEXTS
from opsuite.program.dtypes import DTYPES
from opsuite.results.outcome import Outcome
from opsuite.search.candidates import Drawing
from opsuite.search.coverage import Coverage
from opsuite.search.steering import Steering
from opsuite.search.stream import stream
from opsuite.strategies import cases, conv_cases, dot_cases, expand_cases


def session_cases(count, seed=0, steering=None, **domain):
    return list(itertools.islice(stream(Drawing(Domain(**domain), seed), steering), count))


def test_draws_are_valid_by_construction_and_reach_everything():
    sample = drawn(2000)
    assert len(sample) > 1980
    assert {case.dtype for case in [*sample, *drawn(1000, ops=["expand"], contexts=())]} == set(DTYPES)
    assert {kind for case in sample for kind in case.kinds} == set(CONTEXTS)
    for op in CORE:
        reached = {name for case in sample if case.op == op for name in case.features}
        assert set(OPERATORS[op].corners) <= reached
    for feature in ("with_twin", "with_again", "same_operand", "explicit_sharding", "uneven_split", "algorithm"):
        assert any(case.features.get(feature) for case in sample), feature
    assert any(case.features["elements"] > 10**6 for case in sample)


@given(conv_cases(min_size=1, max_size=9, max_kernel=3, max_stride=2, min_padding=0, max_padding=2, max_spatial_axes=2))
def test_bounds_hold(case):
    conv = case.geometry
    assert len(conv.windows) <= 2 and 1 <= min(conv.lhs_shape) <= max(conv.lhs_shape) <= 9
    assert all(w.kernel <= 3 and w.stride <= 2 and 0 <= w.low <= 2 and 0 <= w.high <= 2 for w in conv.windows)


def test_a_narrow_domain_is_drawn_directly():
    sample = drawn(200, ops=["dot"], dtypes=["bf16"], ranks=[2], multiple=128, where={"matmul": True})
    assert len(sample) >= 190


@pytest.mark.parametrize("limits", [{"max_sise": 3}, {"max_size": 0}, {"dtypes": ["f33"]}, {"contexts": ["magic"]}])
def test_bad_limits_are_refused_when_the_strategy_is_built(limits):
    with pytest.raises(InputError):
        cases(**limits)


def smallest(strategy, feature):
    found = hypothesis.settings(max_examples=500, database=None, derandomize=True)
    return hypothesis.find(strategy, lambda case: case.features.get(feature), settings=found)


@pytest.mark.older_jax
def test_shrinking_goes_to_the_plainest_case_rank_included():
    conv = smallest(conv_cases(), "strided")
    assert (conv.dtype, conv.context, conv.geometry.lhs_shape, conv.geometry.strides) == (
        "float32",
        Context(),
        (1, 1, 1),
        (2,),
    )
    assert smallest(expand_cases(), "permuted").geometry.shape == (1, 1)
    assert smallest(dot_cases(), "batched").geometry.lhs_shape == (1,)


def test_a_seed_fixes_a_stream_of_distinct_cases():
    first = session_cases(60, seed=3)
    assert first == session_cases(60, seed=3) != session_cases(60, seed=4)
    assert len({case.id for case in first}) == 60


def test_long_axes_are_often_equally_long():
    dots = [case.geometry.sizes() for case in drawn(600, ops=["dot"], contexts=())]
    assert sum(any(size > 16 and sizes.count(size) > 1 for size in sizes) for sizes in dots) > 40


def test_transforms_often_have_a_long_power_of_two():
    lengths = [length for case in session_cases(100, ops=["fft"]) for length in case.geometry.lengths]
    assert sum(length >= 1024 and length.bit_count() == 1 for length in lengths) >= 5


def test_a_small_domain_runs_dry():
    assert len(session_cases(50, ops=["dot"], dtypes=["f32"], ranks=[0], contexts=())) == 1


def test_steering_leaves_what_is_refused_or_seen():
    steering = Steering()
    for k in range(1, 30):
        steering.add(matmul(2, k, 2, "bf16"), Outcome("unsupported"))
        steering.add(matmul(9, k, 2), Outcome("wrong"))
        for _ in range(20):
            steering.add(matmul(2, k, 2), Outcome("pass"))
            steering.add(matmul(2, 9 + k, 2, context=Context(eager=True)), Outcome("pass"))
    # Most cases pass under the second condition, as they do under that of a rare crash.
    steering.watch([Condition({"m": {"min": 9}}), Condition({"transforms": True})])
    plain, steered = (session_cases(150, steering=s, ops=["dot"], dtypes=["f32", "bf16"]) for s in (None, steering))
    for unwanted in (lambda case: case.dtype == "bfloat16", lambda case: case.features["m"] >= 9):
        assert sum(map(unwanted, steered)) < 0.6 * sum(map(unwanted, plain))
    transformed = [sum("transforms" in case.features for case in cases) for cases in (plain, steered)]
    assert transformed[1] > 0.7 * transformed[0]


def test_steering_leaves_a_dtype_that_always_fails_though_it_is_half_of_all_cases():
    steering, failed = Steering(), []
    domain = Domain(ops=["dot"], dtypes=["f16", "bf16"], contexts=())
    for case in itertools.islice(stream(Drawing(domain, 0), steering), 200):
        failed.append(case.dtype == "bfloat16")
        steering.add(case, Outcome("error" if failed[-1] else "pass"))
    assert 0 < sum(failed[100:]) < 20


def test_coverage_tells_checked_from_refused_and_never_reached():
    coverage = Coverage()
    coverage.add(matmul(2, 2, 2), Outcome("pass"))
    coverage.add(matmul(2, 0, 2), Outcome("unsupported"))
    corners = coverage.checked(Domain(ops=["dot"])).corners
    assert corners.checked == 2 and corners.unsupported == ("dot k_is_zero", "dot empty")
    assert "dot batched" in corners.never_reached
