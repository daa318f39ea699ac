"""Ragged dots, scaled dots, attention and pools: their references, what those leave open, and their data."""

import dataclasses
import itertools
import math

import jax
import numpy as np
import pytest
from core_tools import drawn
from judging import Here
from test_references import slow_dot, slow_pads

from opsuite.cases.case import Case
from opsuite.cases.context import Context, Transform
from opsuite.importer.module import imported
from opsuite.ops import OPERATORS
from opsuite.ops.attention.geometry import Attention
from opsuite.ops.pool.geometry import Pool
from opsuite.ops.ragged_dot.geometry import RaggedDot
from opsuite.ops.scaled_dot.geometry import ScaledDot
from opsuite.oracle.compare import compare, outside
from opsuite.oracle.fills import Fills
from opsuite.program.dtypes import DTYPES
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Evaluation
from opsuite.program.promises import Device
from opsuite.steps.opaque import Opaque
from opsuite.steps.ragged import RaggedDotGeneral
from opsuite.steps.window import Window
from opsuite.strategies.bounds import Bounds

SMALL = Bounds(max_size=8, max_elements=400, max_work=4000, max_padding=6, max_groups=4, min_size=1)


def evaluated(program, arrays):
    inputs = {name: Enclosure.of(array, spec.type.dtype) for (name, spec), array in zip(program.inputs.items(), arrays)}
    return Evaluation.of(program, inputs, Device()).results


def fills_of(case):
    return list(Fills.of(case, Device()))


def any_data(case):
    """Data that owes nothing to the fills, with queries that see no key and rows that lie in no group."""
    rng = np.random.default_rng(case.seed)

    def array(spec):
        shape = spec.type.shape
        match spec.role and spec.role.kind:
            case "partition":
                ends = np.sort(np.minimum(rng.integers(0, spec.role.extent + 3, shape), spec.role.extent))
                return np.diff(ends, prepend=0)
            case "length":
                return rng.integers(0, spec.role.extent + 1, shape)
            case "mask":
                return rng.random(shape) < 0.7
            case "scale":
                return 2.0 ** rng.integers(-2, 3, shape)
        return rng.integers(-3, 4, shape).astype(float)

    return [np.asarray(array(spec)) for spec in case.plan.reference.inputs.values()]


# Each of these gives a list of results, with NaN where the definition says nothing.


def slow_ragged_dot(geometry, lhs, rhs, sizes):
    step = geometry.ragged_step(Case(geometry).options)
    summed, batch = step.lhs_summed + step.lhs_batch, step.rhs_summed + step.rhs_batch
    free = [axis for axis in range(lhs.ndim) if axis not in summed]
    rhs_free = [axis for axis in range(rhs.ndim) if axis not in batch + step.group]
    before = [*step.lhs_batch, *(step.lhs_summed if geometry.mode == "contracting" else free)][: sizes.ndim - 1]
    result = np.zeros(geometry.out_shape)
    for i in np.ndindex(lhs.shape):
        owners = np.repeat(range(geometry.groups), sizes[tuple(i[axis] for axis in before)])
        row = tuple(i[axis] for axis in (*step.lhs_batch, *free))
        if i[step.ragged] >= len(owners):
            if geometry.mode != "contracting":
                result[row] = np.nan
            continue
        group = owners[i[step.ragged]]
        for j in np.ndindex(rhs.shape):
            if all(i[a] == j[b] for a, b in zip(summed, batch)) and all(j[axis] == group for axis in step.group):
                place = (*[group] * (geometry.mode == "contracting"), *row, *(j[axis] for axis in rhs_free))
                result[place] += lhs[i] * rhs[j]
    return [result]


def slow_scaled_dot(geometry, *arrays):
    operands = [x.copy() for x in arrays[:2]]
    for side, scale in zip(geometry.sides, arrays[2:]):
        x = operands[side]
        for i in np.ndindex(x.shape):
            x[i] *= scale[tuple(index * count // size for index, count, size in zip(i, scale.shape, x.shape))]
    return [slow_dot(*operands, geometry.dimension_numbers)]


def slow_attention(a, *arrays):
    q, k, v = (x[None] if a.unbatched else x for x in arrays[:3])
    given = dict(zip(a.extras, arrays[3:]))
    bias, mask = (np.broadcast_to(given.get(name, x), a.logits_shape) for name, x in (("bias", 0), ("mask", True)))
    queries = given.get("query_seq_lengths", [a.queries] * a.batch)
    keys = given.get("key_value_seq_lengths", [a.keys] * a.batch)
    scale = 1 / math.sqrt(a.head_dim) if a.scale is None else a.scale
    result, log_sum = np.full(q.shape, np.nan), np.full(q.shape[:3], np.nan)
    for b, t, n in np.ndindex(log_sum.shape):
        seen = [s for s in range(keys[b]) if mask[b, n, t, s] and (s <= t or not a.causal)]
        seen = [s for s in seen if not a.window or t - a.window[0] <= s <= t + a.window[-1]]
        if seen and t >= queries[b]:
            result[b, t, n] = 0
        elif seen:
            weights = [math.exp(scale * q[b, t, n] @ k[b, s, n // a.group] + bias[b, n, t, s]) for s in seen]
            result[b, t, n] = sum(w * v[b, s, n // a.group] for w, s in zip(weights, seen)) / sum(weights)
            log_sum[b, t, n] = math.log(sum(weights))
    return [x[0] if a.unbatched else x for x in (result, log_sum)][: 1 + a.residual]


def slow_pool(pool, x):
    combine, start = {"sum": (np.add, 0.0), "max": (max, -np.inf), "min": (min, np.inf)}[pool.reducer]
    axes = []
    for w, (low, high) in zip(pool.windows, slow_pads(pool)):
        element = {low + i * w.input_dilation: i for i in range(w.size)}
        end = low + (w.size - 1) * w.input_dilation + 1 + high
        taps = [tap * w.kernel_dilation for tap in range(w.kernel)]
        axes.append([[element[p + t] for t in taps if p + t in element] for p in range(0, end - taps[-1], w.stride)])
    result = np.full([len(axis) for axis in axes], start)
    for place in np.ndindex(result.shape):
        for source in itertools.product(*(axis[i] for axis, i in zip(axes, place))):
            result[place] = combine(result[place], x[source])
    return [result]


# The definition, and features that the cases must reach.
DEFINITIONS = {
    "ragged_dot": (slow_ragged_dot, "ragged_contraction ragged_batch batched_sizes group_not_leading lhs_transposed"),
    "scaled_dot": (slow_scaled_dot, "only_lhs_scaled only_rhs_scaled unequal_blocks batched several_contracting_axes"),
    "attention": (slow_attention, "grouped_query biased masked causal local_window query_lengths key_lengths residual"),
    "pool": (slow_pool, "maximum minimum negative_padding padding_exceeds_kernel input_dilation kernel_dilation"),
}


def small_cases(op, count, **domain):
    return drawn(count, SMALL, **{"ops": [op], "dtypes": ["float32"], "contexts": [], **domain})


@pytest.mark.parametrize("op", DEFINITIONS)
def test_a_reference_is_its_definition_and_is_open_only_where_that_says_nothing(op):
    (slow, features), cases, left_open = DEFINITIONS[op], small_cases(op, 150), 0
    assert set(features.split()) <= {name for case in cases for name in case.features}
    for case in cases:
        arrays = any_data(case)
        for ours, expected in zip(evaluated(case.plan.reference, arrays), slow(case.geometry, *arrays), strict=True):
            is_open = np.isnan(expected)
            assert np.array_equal(np.isinf(np.broadcast_to(ours.radius, ours.value.shape)), is_open), case
            np.testing.assert_allclose(ours.value[~is_open], expected[~is_open], 1e-9, 1e-9, err_msg=repr(case))
            left_open += is_open.any() and not is_open.all()
    assert left_open >= 10 if op in ("ragged_dot", "attention") else not left_open


def with_gradient(case, operand):
    return dataclasses.replace(case, context=Context(transforms=(Transform("grad", (operand,)),)))


@pytest.mark.parametrize("op", DEFINITIONS)
def test_a_reference_agrees_with_the_steps_that_jax_lowers_it_to(op):
    cases = small_cases(op, 16, **{"dtypes": list(DTYPES)} if op == "scaled_dot" else {})
    operands = {"ragged_dot": 2, "attention": 3, "pool": 1}.get(op)
    derivable = [case for case in cases if operands and case.geometry.has_rule("grad", {}, case.options)]
    cases += [with_gradient(case, index % operands) for index, case in enumerate(derivable[:6])]
    telling = 0
    for case in cases:
        if not (text := Here().modules(case).stablehlo):
            assert {"grad", "negative_padding"} <= case.features.keys(), case  # JAX cannot trace this of a maximum.
            continue
        program = imported(text).program
        assert not [node for node in program.everywhere() if isinstance(node.step, Opaque | RaggedDotGeneral)], case
        used = [node.name for node in case.plan.reference.needed() if not node.step]
        if [case.plan.reference.inputs[name].type for name in used] != [x.type for x in program.arguments]:
            continue  # JAX leaves out the arguments that the result does not depend on.
        tight = False
        for fill in itertools.islice(Fills.of(case, Device()), 6):
            for ours, read in zip(fill.evaluation.results, evaluated(program, map(fill.arrays.get, used)), strict=True):
                with np.errstate(all="ignore"):
                    either = dataclasses.replace(ours.widened(read.radius), verbatim=False)
                    assert not outside(read.value, either).any(), (case, fill.name)
                    tight |= bool((either.radius < abs(ours.value) / 20).any())
        telling += tight
    assert telling >= 12


def ragged(m=11, k=2, **fields):
    return RaggedDot(lhs_free=(m,), contracting=(k,), rhs_free=(3,), **fields)


def test_rows_in_no_group_are_open_in_the_gradient_too():
    case = with_gradient(Case(ragged(5, groups=2)), 0)
    arrays = [np.array([1, 2]) if x.role else np.ones(x.type.shape) for x in case.plan.reference.inputs.values()]
    (gradient,) = evaluated(case.plan.reference, arrays)
    assert np.isinf(gradient.radius).tolist() == [[False] * 2] * 3 + [[True] * 2] * 2


@pytest.mark.parametrize("kind", ["grad", "jvp"])
@pytest.mark.parametrize(("dtype", "is_open"), [("float4_e2m1fn", [False, True]), ("float32", [False, False])])
def test_the_least_value_of_a_type_without_infinity_ties_with_a_pools_initial_value(kind, dtype, is_open):
    pool = Pool(windows=(Window(size=2),), reducer="max")
    case = Case(pool, dtype, context=Context(transforms=(Transform(kind, (0,)),)))
    (derivative,) = evaluated(case.plan.reference, [np.array([-4.0, -6.0]), np.ones(2)])
    assert np.isinf(np.broadcast_to(derivative.radius, 2)).tolist() == is_open


def test_one_case_runs_on_every_kind_of_partition():
    partitions = [fill.arrays["sizes"] for fill in fills_of(Case(ragged(301, groups=4)))]
    assert all(sizes.min() >= 0 and sizes.sum() <= 301 for sizes in partitions)
    kinds = {
        "no empty group": lambda sizes: sizes.all() and sizes.sum() == 301,
        "an empty group": lambda sizes: 1 < np.count_nonzero(sizes) < 4,
        "one group": lambda sizes: sizes.max() == 301,
        "rows left over": lambda sizes: 0 < sizes.sum() < 301,
        "on tiles": lambda sizes: sizes[0] and set(sizes.cumsum()[:-1] % 8) == {0},
        "beside tiles": lambda sizes: set(sizes.cumsum()[:-1] % 8) <= {1, 7},
    }
    assert [kind for kind, holds in kinds.items() if not any(map(holds, partitions))] == []


def finite_values(dtype):
    values = np.arange(2 ** DTYPES[dtype].bits, dtype="u1").view(DTYPES[dtype].numpy).astype(float)
    return set(values[np.isfinite(values)])


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [
        ("float8_e4m3fn", "float8_e8m0fnu"),
        ("float8_e5m2", "float8_e5m2"),
        ("float4_e2m1fn", "float8_e4m3fn"),
        ("int8", "float8_e8m0fnu"),
        ("uint4", "float8_e8m0fnu"),
    ],
)
def test_every_value_of_a_narrow_type_occurs(dtype, scale):
    geometry = ScaledDot(lhs_free=(16,), contracting=(32,), rhs_free=(16,), lhs_scale=scale, rhs_scale=scale)
    fills = fills_of(Case(geometry, dtype, "float32"))
    for name, type in {"a": dtype, "b": dtype, "a_scale": scale, "b_scale": scale}.items():
        assert finite_values(type) <= {x for fill in fills for x in fill.arrays[name].astype(float).flat}, name


def test_neighbouring_scales_differ_along_every_axis():
    compared = 0
    for case in drawn(60, Bounds(max_elements=3000, max_work=30000), ops=["scaled_dot"], contexts=[]):
        for name, array in next(iter(Fills.of(case, Device()))).arrays.items():
            for axis in range(array.ndim) if name.endswith("_scale") else ():
                steps = np.diff(array.astype(float), axis=axis)
                assert steps.all(), case
                compared += bool(steps.size)
    assert compared >= 100


@pytest.mark.parametrize("keys", [7, 129, 1000])
@pytest.mark.parametrize("mistake", ["dropped", "admitted"])
def test_one_wrong_key_of_one_query_shows_in_bfloat16(keys, mistake):
    geometry = Attention(queries=2, keys=keys, head_dim=64, window=(0, keys - 2) if mistake == "admitted" else ())
    fills = Fills.of(Case(geometry, "bfloat16"), Device())
    each = list(fills)

    def verdicts(seen):
        for fill in each:
            q, k, v = (fill.arrays[name][0, :, 0].astype(float) for name in "qkv")
            logits = np.where(seen, q @ k.T / 8, -np.inf)
            weights = np.exp(logits - logits.max(1, keepdims=True))
            result = (weights / weights.sum(1, keepdims=True) @ v)[None, :, None]
            yield compare(fills, fill, result.astype(DTYPES["bfloat16"].numpy)).verdict

    seen = np.ones((2, keys), bool)
    hidden = [(0, keys - 1), (1, 0)] if mistake == "admitted" else []
    for place in hidden:
        seen[place] = False
    assert set(verdicts(seen)) == {"pass"}
    for place in hidden or [(1, key) for key in {*range(0, keys, 1 + keys // 40), keys - 1}]:
        wrong = seen.copy()
        wrong[place] ^= True
        assert "wrong" in verdicts(wrong), place


def test_a_maximum_pool_that_pads_with_zeros_is_wrong():
    def reduce_window(x, init, combine, window, strides, padding):
        return jax.lax.reduce_window(jax.numpy.pad(x, padding), init, combine, window, strides, "VALID")

    judge = Here(reduce_window=reduce_window)
    windows = (Window(size=40, kernel=30, high=1),)
    verdicts = [judge.judge(Case(Pool(windows=windows, reducer=reducer))).verdict for reducer in ("sum", "max")]
    assert verdicts == ["pass", "wrong"]


@pytest.mark.parametrize(
    ("geometry", "path"),
    [(ragged(), "lax.ragged_dot_general"), (ScaledDot(), "lax.scaled_dot"), (Attention(), "nn.dot_product_attention")],
    ids=["ragged_dot", "scaled_dot", "attention"],
)
def test_an_operator_is_skipped_on_a_jax_that_lacks_its_function(geometry, path, monkeypatch):
    assert OPERATORS[geometry.op].calls == (path,)
    monkeypatch.setattr(jax, "__version_info__", (0, 4, 30))
    monkeypatch.setattr(jax, "__version__", "0.4.30")
    assert Here().judge(Case(geometry)).passed
    monkeypatch.delattr(f"jax.{path}")
    outcome = Here().judge(Case(geometry))
    assert (outcome.verdict, outcome.summary) == ("skipped", f"jax 0.4.30 has no jax.{path}")
