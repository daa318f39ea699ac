"""Each kind of step against what we did not write: StableHLO's test data and interpreter, and JAX's lowering."""

import dataclasses
import functools
import itertools
import json
import re

import jax
import numpy as np
import pytest
from core_tools import ROOT, drawn
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
from judging import Here

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.cases.script import IMPORTS, render
from opsuite.database.catalogue import named
from opsuite.errors import CaseError
from opsuite.importer.module import imported
from opsuite.ops.graph.geometry import Graph
from opsuite.oracle.compare import compare, outside
from opsuite.oracle.evidence import mismatch_in
from opsuite.oracle.fills import Fills
from opsuite.oracle.residuals import Residuals
from opsuite.program.block import Block, Instruction, Parameter
from opsuite.program.choices import Choices
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Evaluation
from opsuite.program.graph import Program
from opsuite.program.promises import Device
from opsuite.program.refitting import Change, refitted
from opsuite.program.step import KINDS
from opsuite.program.types import Type
from opsuite.steps import transforms
from opsuite.steps.incomplete import Incomplete
from opsuite.steps.opaque import Opaque
from opsuite.steps.window import Window
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.graph import draw
from opsuite.strategies.sketch import Sketch
from opsuite.triage.identity import meets_a_rule

TESTDATA = ROOT.parent / "shared/data/stablehlo"
DRAWN = sorted(name for name, kind in KINDS.items() if kind.weight)


@functools.cache
def graphs_with(name, count=24):
    """Drawn graphs that hold this kind, the shortest first."""
    kind = KINDS[name]
    swarm = [kind, KINDS["shard_map" if kind.between_shards else "multiply"]]
    domain = Domain(contexts=["sharding"] * (kind.needs_mesh or kind.between_shards))
    sketches = (Sketch(Choices.seeded(name, i), domain, Bounds(max_steps=3, max_elements=200)) for i in range(count))
    found = (case for case in (draw(sketch, swarm) for sketch in sketches) if f"has_{name}" in case.features)
    return sorted(found, key=lambda case: len(case.plan.reference.nodes))


def evaluated(program, arrays):
    inputs = {name: Enclosure.of(array, spec.type.dtype) for (name, spec), array in zip(program.inputs.items(), arrays)}
    return Evaluation.of(program, inputs, Device()).results


@pytest.mark.skipif(not TESTDATA.is_dir(), reason="StableHLO's test data is absent")
def test_the_expected_values_of_stablehlos_test_data_lie_within_the_enclosures():
    judged = 0
    for path in sorted(TESTDATA.glob("*.mlir")):
        module = imported(path.read_text())
        module.program.outputs = [module.expectations[0].value, module.expectations[0].expected]
        ours, theirs = evaluated(module.program, module.given.values())
        with np.errstate(all="ignore"):
            assert not outside(theirs.value, ours).any(), path.name
        judged += np.isfinite(ours.radius).all()
    assert judged >= 280


@pytest.mark.older_jax
@pytest.mark.parametrize("kind", DRAWN)
def test_a_kind_means_the_same_as_steps_as_json_and_as_what_jax_lowers_it_to(kind):
    assert graphs_with(kind)
    for case in graphs_with(kind)[::8]:
        assert Case.from_json(json.loads(json.dumps(case.to_json()))) == case
        if not (module := Here().modules(case).stablehlo):
            is_known = meets_a_rule(named("pool-gradient-negative-padding"), case)
            assert is_known or Here().judge(case).verdict == "unsupported", case
            continue
        if issubclass(KINDS[kind], Incomplete):  # It is a loop that rounding ends, and has no enclosure as such.
            assert Here().judge(case).passed or "uses_fp8" in case.features, case
            continue
        program = imported(module).program
        assert not [node.step.reason for node in program.everywhere() if isinstance(node.step, Opaque)]
        used = [node.name for node in case.plan.forward.needed() if not node.step]
        comparable = [case.plan.forward.inputs[name].type for name in used] == [x.type for x in program.arguments]
        for fill in Fills.of(case, Device()) if comparable else ():
            for ours, read in zip(fill.evaluation.results, evaluated(program, map(fill.arrays.get, used)), strict=True):
                with np.errstate(all="ignore"):
                    either = dataclasses.replace(ours.widened(read.radius), verbatim=False)
                    assert not outside(read.value, either).any(), (case, fill.name)


def test_a_kind_is_drawn_or_says_why_not():
    assert [name for name, kind in KINDS.items() if not (kind.weight or kind.why_undrawn)] == []


def interpreted(case, arrays):
    """By StableHLO's reference interpreter, which hands back only the standard types as arrays."""
    names = dict(arrays)
    exec(f"{IMPORTS}\n{render(case.plan).definitions}", names)

    def closed():
        results = jax.tree.leaves(names["run"](*(arrays[name] for name in case.plan.parameters)))
        return [x.astype(np.float32 if x.dtype.itemsize < 4 else x.dtype) for x in results]

    module = jax.jit(closed).lower().compiler_ir("stablehlo")
    with module.context, ir.Location.unknown():
        return [np.array(ir.DenseElementsAttr(result)) for result in stablehlo.eval_module(module, [])]


def test_stablehlos_interpreter_agrees_on_drawn_graphs():
    # It aborts the process on what it lacks: CHLO, and the narrow types.
    types = {"dtypes": ["float32", "int32", "uint8", "int8", "bool"], "contexts": []}
    lacks = {f"has_{name}": False for name, kind in KINDS.items() if "chlo" in "".join(kind.reads)}
    lacks |= {f"has_{name}": False for name in ("fft", "igamma", "igammac", "betainc", "fma", "rng_bit_generator")}
    lacks |= {f"has_{name}": False for name in KINDS if name.startswith("batch_norm")}
    del lacks["has_cumulative"]
    cases = drawn(260, ops=["graph"], where=lacks | {"elements": {"max": 200}, "all_constant": False}, **types)
    # Of a window that lies partly outside, JAX and XLA drop every update, and StableHLO only those outside.
    cases = [case for case in cases if not re.search(r"lax\.scatter.*mode='fill'", render(case.plan).definitions)]
    assert len(cases) >= 40
    for case in cases[:40]:
        for fill in itertools.islice(Fills.of(case, Device()), 1):
            for ours, theirs in zip(fill.evaluation.results, interpreted(case, fill.arrays), strict=True):
                with np.errstate(all="ignore"):
                    assert not outside(theirs.astype(ours.value.dtype), ours).any(), case


WITHOUT_DERIVATIVE = """and or xor not popcnt count_leading_zeros shift_left shift_right_logical while
shift_right_arithmetic argmax compare iota bitcast_convert reduce_precision remainder complex real imag conjugate
lgamma digamma polygamma zeta bessel_i0e bessel_i1e igamma igammac betainc cumlogsumexp fft erf_inv next_after
is_finite mulhi fold rng_bit_generator scatter_apply"""


@pytest.mark.parametrize("kind", sorted(set(DRAWN) - set(WITHOUT_DERIVATIVE.split())))
def test_derivatives_match_differences(kind):
    compared = 0
    for case in graphs_with(kind, 48):
        program = in_float64(case.geometry)
        names = [name for name, spec in program.inputs.items() if spec.type.dtype == "float64"] if program else []
        try:
            forward = transforms.jvp(program, {names[0]: "step"})
            backward = transforms.vjp(program, names[0], [f"g{i}" for i in range(len(program.outputs))])
        except (CaseError, IndexError):
            continue
        rng = np.random.default_rng(compared)
        arrays = [
            rng.uniform(1.1, 1.9, x.type.shape) if x.type.inexact else np.zeros(x.type.shape) for x in program.arguments
        ]
        slot, step = list(program.inputs).index(names[0]), rng.normal(size=program.inputs[names[0]].type.shape)
        ends = [
            evaluated(program, [a + h * step if i == slot else a for i, a in enumerate(arrays)]) for h in (1e-7, -1e-7)
        ]
        tangents = evaluated(forward, [*arrays, step])
        cotangents = [rng.normal(size=x.type.shape) for x in program.outputs]
        (gradient,) = evaluated(backward, [*arrays, *cotangents])
        if any(
            x.radius.max(initial=0) > 1e-6 or not x.finite for x in (*tangents, gradient, *ends[0])
        ) or case.features.keys() & {
            "has_reduce_precision",
            "has_bitcast_convert",
        }:
            continue
        for above, below, tangent in zip(*ends, tangents):
            np.testing.assert_allclose(
                (above.value - below.value) / 2e-7, tangent.value, 1e-4, 1e-4, err_msg=repr(case)
            )
        pushed = sum((x.value * g).sum() for x, g in zip(tangents, cotangents))
        np.testing.assert_allclose((gradient.value * step).sum(), pushed, 1e-9, 1e-9, err_msg=repr(case))
        if (compared := compared + 1) == 3:
            return
    assert compared


def in_float64(graph):
    floats = {node.type.dtype: "float64" for node in graph.program.nodes if node.type.kind == "float"}
    try:
        program = refitted(graph.program, Change(dtypes=floats)).flattened()
    except CaseError:
        return None
    return program if all(node.type.dtype == "float64" for node in program.outputs) else None


def enclosure(kind, *operands, dtype="float32", **attributes):
    program = Program()
    inputs = [program.fresh(Type(np.shape(getattr(x, "value", x)), getattr(x, "dtype", dtype))) for x in operands]
    program.outputs = list(program.apply(KINDS[kind](**attributes), *inputs).results)
    given = [x if isinstance(x, Enclosure) else Enclosure.of(np.array(x), dtype) for x in operands]
    return Evaluation(Device()).run(program, given, {})[-1]


def about(value, error):
    return Enclosure(np.array(value, float), "float32", error=np.array(error, float))


def admits(x, *values):
    with np.errstate(all="ignore"):
        return not outside(np.array(values, x.value.dtype).reshape(x.value.shape), x).any()


@pytest.mark.parametrize(
    ("x", "allowed", "refused"),
    [
        (lambda: enclosure("exponential", 1.0), [np.exp(np.float32(1)), np.e * (1 + 2e-7)], [np.e * (1 + 1e-6), 0]),
        (lambda: enclosure("exponential", 200.0), [np.inf, 3e38], []),
        (lambda: enclosure("sqrt", -1.0), [np.nan], [0, 1]),
        (lambda: enclosure("sqrt", about(0, 1e-3)), [np.nan, 0.03], []),
        (lambda: enclosure("log", 0.0), [-np.inf], [np.nan, -1e38]),
        (lambda: enclosure("maximum", np.nan, 1.0), [np.nan], [1]),
        (lambda: enclosure("maximum", about(1, 0.5), 2.0), [2], [2.001]),
        (lambda: enclosure("compare", about(1, 0.1), 1.05), [0, 1], []),
        (lambda: enclosure("compare", about(1, 0.1), 1.2), [0], [1]),
        (lambda: enclosure("floor", about(2, 0.01)), [1, 2], [4]),
        (lambda: enclosure("divide", 1.0, -0.0), [-np.inf], [np.inf]),
        (lambda: enclosure("divide", -7, 2, dtype="int32"), [-3], [-4]),
        (lambda: enclosure("divide", 7, 0, dtype="int32"), [-1, 0, 7], []),
        (lambda: enclosure("shift_right_logical", -1, 28, dtype="int32"), [15], [-1]),
        (lambda: enclosure("shift_left", 1, 32, dtype="int32"), [0, 1], []),
        (lambda: enclosure("remainder", 1.0, 0.0), [np.nan], [0]),
        (lambda: enclosure("remainder", 1.0, 0.0, dtype="float4_e2m1fn"), [0, 6], []),
        (lambda: enclosure("add", 127, 1, dtype="int8"), [-128], [127]),
        (lambda: enclosure("argmax", [1.0, 3.0, 3.0], axis=0), [1], [2]),
        (lambda: enclosure("argmax", about([3, 3.01], [0.1, 0]), axis=0), [0, 1], []),
        (lambda: enclosure("argmax", [np.inf, np.nan, 0], axis=0), [1], [0]),
        (lambda: enclosure("argmax", [np.inf, np.nan, np.nan], axis=0), [1, 2], []),
        (lambda: enclosure("exp2", 124.5, dtype="bfloat16"), [2.243e37], [1e38]),
        (lambda: enclosure("exp2", 3.0, dtype="bfloat16"), [8], [9]),
        (lambda: enclosure("reduce", [np.inf, 1.0, -np.inf], axes=(0,)), [np.nan], [0, np.inf]),
    ],
)
def test_an_enclosure_allows_what_is_promised_and_no_more(x, allowed, refused):
    assert [admits(x(), value) for value in allowed + refused] == [True] * len(allowed) + [False] * len(refused)


@pytest.mark.parametrize(("sharding", "may_lose_the_sign"), [(None, False), (("i",), True)])
def test_a_resharded_zero_may_lose_its_sign(sharding, may_lose_the_sign):
    program = Program()
    x, y = (program.fresh(Type((2,), "float32")) for _ in range(2))
    y.sharding = sharding
    program.outputs = [program.apply(KINDS["divide"](), x, y)]
    (quotient,) = evaluated(program, [np.array([1.0, 1.0]), np.array([-0.0, 2.0])])
    assert admits(quotient, -np.inf, 0.5)
    assert admits(quotient, np.inf, 0.5) == may_lose_the_sign


def test_a_sum_of_reduced_fractions_may_round():
    program = Program()
    powers = program.apply(KINDS["exponential"](), program.fresh(Type((2,), "bfloat16")))
    program.outputs = [program.apply(KINDS["reduce"]((0,)), program.apply(KINDS["reduce_precision"](8, 3), powers))]
    (total,) = evaluated(program, [np.array([3.0, -2.0])])
    assert total.value == 20.140625 and admits(total, 20.125)


def test_what_the_specification_leaves_open_is_open_only_there():
    to_byte = KINDS["convert"]("int8")
    program = Program()
    program.outputs = [program.apply(to_byte, program.fresh(Type((3,), "float32")))]
    (converted,) = evaluated(program, [np.array([300, np.nan, -2.7])])
    assert admits(converted, 44, 5, -2) and not admits(converted, 127, 0, -3)
    indices = Enclosure.of(np.array([[1], [1], [2]]), "int32")
    scattered = enclosure("scatter", [0.0] * 3, indices, [4.0, 5.0, 6.0], indexed=(0,), collapsed=(0,))
    assert admits(scattered, 0, 4, 6) and admits(scattered, 0, 5, 6) and not admits(scattered, 0, 5, 0)


def test_padding_may_win_a_tie_with_the_least_integer():
    windows = (Window(size=2, kernel=2, stride=2, low=1, high=1),)
    scattered = enclosure("select_and_scatter", [-128, -127], [5, 6], dtype="int8", windows=windows)
    assert admits(scattered, 5, 6) and admits(scattered, 0, 6) and not admits(scattered, 5, 0)


def test_a_scatter_applies_its_body_once_for_each_index_in_range():
    body = Block((Parameter("x0"),), (Instruction(KINDS["add"](), ("x0", "x0")),), ("t0",))
    indices = Enclosure.of(np.array([[1], [2], [1], [3]]), "int32")
    fields = {"indexed": (0,), "collapsed": (0,), "mode": "fill", "body": body}
    doubled = enclosure("scatter_apply", [1.0, 3.0, 5.0], indices, [0.0] * 4, **fields)
    assert admits(doubled, 1, 12, 10) and not admits(doubled, 1, 6, 10) and not admits(doubled, 1, 12, 20)


def test_a_scatter_may_apply_a_long_body_many_times():
    names = ["x0", *(f"t{i}" for i in range(6))]
    steps = [Instruction(KINDS["add"](), ("x0", "x0"))]
    steps += [Instruction(KINDS["negate"](), (name,)) for name in names[1:-1]]
    body = Block((Parameter("x0"),), tuple(steps), (names[-1],))
    indices = Enclosure.of(np.zeros((60, 1), int), "int32")
    fields = {"indexed": (0,), "collapsed": (0,), "mode": "fill", "body": body}
    result = enclosure("scatter_apply", [1.0], indices, [0.0] * 60, **fields)
    assert result.value == [2.0**60] and result.terms >= 1


def test_a_function_that_loses_digits_on_small_integers_shows_a_fault_of_rounding():
    steps = [{"kind": "digamma", "of": ["x0"]}]
    case = Case.from_json(
        {"op": "graph", "geometry": {"inputs": [{"name": "x0", "shape": [64]}], "steps": steps, "results": ["t0"]}}
    )
    fills = Fills.of(case, Device())
    fill = next(iter(fills))
    with np.errstate(all="ignore"):
        (result,) = fill.evaluation.results
        comparison = compare(fills, fill, (result.value * (1 + 2e-6)).astype("float32"))
    assert fill.in_range and mismatch_in(fills, fill, comparison, 0).of_range


def test_drawn_graphs_show_a_generator_that_gives_only_zeros():
    def shows(case):
        fills = Fills.of(case, Device())
        fill = next(iter(fills))
        return Residuals(fills).mismatch(fill, [x.value for x in fill.evaluation.results])

    telling = list(filter(shows, graphs_with("rng_bit_generator")))
    assert len(telling) >= 3 and all(Here().judge(case).passed for case in telling[:3])


def test_the_largest_unsigned_integer_overflows_a_narrow_float():
    program = Program()
    program.outputs = [program.apply(KINDS["convert"]("float16"), program.fresh(Type((2,), "uint64")))]
    (converted,) = evaluated(program, [np.array([2**64 - 1, 3], np.uint64)])
    assert admits(converted, np.inf, 3) and not admits(converted, np.inf, 4)


@pytest.mark.parametrize(("dtype", "may_be_nan"), [("float8_e5m2fnuz", True), ("float8_e5m2", False)])
def test_a_logistic_is_nan_only_where_its_exponential_has_no_infinity_to_overflow_to(dtype, may_be_nan):
    program = Program()
    program.outputs = [program.apply(KINDS["logistic"](), program.fresh(Type((2,), dtype)))]
    (result,) = evaluated(program, [np.array([-56.0, -8.0])])
    assert admits(result, np.nan, 3e-4) == may_be_nan and admits(result, 0, 3e-4) and not admits(result, 0, np.nan)


def test_a_constant_has_the_same_data_in_every_fill():
    inputs = [{"name": "x0", "shape": [4]}, {"name": "x1", "shape": [4], "constant": "data"}]
    steps = [{"kind": "compare", "of": ["x0", "x1"], "direction": "ge"}, {"kind": "add", "of": ["t0", "t0"]}]
    dense = Case.from_json({"op": "graph", "geometry": {"inputs": inputs, "steps": steps, "results": ["t1"]}})
    for case in (dense, *drawn(150, ops=["graph"])):
        fills = list(Fills.of(case, Device()))
        for name in (name for name, spec in case.plan.reference.inputs.items() if spec.constant):
            assert len({fill.arrays[name].tobytes() for fill in fills}) <= 1


def test_shrinking_ends_at_the_steps_that_matter():
    def fails(graph):
        nodes = [node for node in graph.program.nodes if node.step]
        return any(n.step.kind == "reduce" and n.operands[0].step and n.operands[0].type.size > 2 for n in nodes)

    starts = [case.geometry for case in drawn(150, ops=["graph"]) if fails(case.geometry)]
    ends = []
    for graph in starts[:10]:
        while smaller := next(filter(fails, graph.simpler()), None):
            graph = smaller
        ends.append(graph)
    assert all(isinstance(graph, Graph) and sum(bool(step.operands) for step in graph.steps) <= 2 for graph in ends)
    assert np.median([graph.program.elements for graph in ends]) <= 4
    assert all("has_shard_map" in Case(graph).features for graph in ends if graph.mesh)


def test_sharding_alone_may_lose_the_sign_of_a_zero():
    for sharding, verbatim in ((None, True), (("i",), False)):
        graph = Graph((Parameter("x0", (1,), sharding=sharding),), mesh=(2,) if sharding else ())
        assert {fill.evaluation.results[0].verbatim for fill in Fills.of(Case(graph), Device())} == {verbatim}


def test_an_integer_that_may_be_anything_is_not_held_to_simulated_rounding():
    steps = [{"kind": "divide", "of": ["x0", "x1"]}, {"kind": "convert", "of": ["t0"], "dtype": "float32"}]
    steps.append({"kind": "bessel_i1e", "of": ["t1"]})
    inputs = [{"name": name, "shape": [4], "dtype": "int8"} for name in ("x0", "x1")]
    case = Case.from_json({"op": "graph", "geometry": {"inputs": inputs, "steps": steps, "results": ["t2"]}})
    assert all(Here().judge(dataclasses.replace(case, seed=seed)).passed for seed in range(3))


def test_a_pools_gradient_in_a_shard_map_takes_a_replicated_operand():
    steps = [
        {"kind": "constant", "of": [], "values": "1", "shape": [1, 1]},
        {"kind": "select_and_scatter", "of": ["x0", "t0"], "windows": [{}, {}]},
    ]
    body = {"inputs": [{"name": "x0", "shape": [1, 1]}], "steps": steps, "results": ["t1"]}
    mapped = {"kind": "shard_map", "of": ["x0"], "body": body, "ways": 2, "splits": [0], "joins": [1]}
    geometry = {"inputs": [{"name": "x0", "shape": [2, 1]}], "steps": [mapped], "results": ["t0"], "mesh": [2]}
    assert Here().judge(Case.from_json({"op": "graph", "geometry": geometry, "dtype": "float32"})).passed


def test_a_batch_norms_gradient_may_overflow_where_the_specifications_formula_does():
    inputs = [{"name": name, "shape": [1], "dtype": "float16"} for name in ("x3", "x0", "x1", "x2")]
    steps = [
        {"kind": "abs", "of": ["x3"]},
        {"kind": "batch_norm_grad", "of": ["x0", "x1", "x2", "t0", "x0"], "epsilon": 1.0},
    ]
    geometry = {"inputs": inputs, "steps": steps, "results": ["t1"]}
    case = Case.from_json({"op": "graph", "geometry": geometry, "dtype": "float16", "seed": 228, "data_version": 2})
    assert Here().judge(case).passed
