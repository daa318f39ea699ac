"""Operations as they are read from modules: the reference must admit what JAX computes, and little else."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from judging import Here

from opsuite.cases.case import Case
from opsuite.importer.module import imported
from opsuite.ops.graph.geometry import Graph
from opsuite.oracle.compare import outside
from opsuite.oracle.fills import Fills
from opsuite.oracle.residuals import Residuals
from opsuite.program.dtypes import widen
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Evaluation
from opsuite.program.promises import Device

REAL = (np.random.default_rng(0).normal(size=(2, 4, 7)) * 3).astype(np.float32)
COMPLEX = REAL + 1j * REAL[::-1, ::-1]


def enclosures(text, *arrays):
    program = imported(text).program
    inputs = {name: Enclosure.of(x, spec.type.dtype) for (name, spec), x in zip(program.inputs.items(), arrays)}
    return Evaluation.of(program, inputs, Device()).results


def largest_with_its_place(x, kernel=(1, 2, 3)):
    def larger(a, b):
        return jax.tree.map(functools.partial(jnp.where, a[0] > b[0]), a, b)

    places = jnp.arange(1, x.size + 1).reshape(x.shape)
    sliding = kernel, (1, 2, 1), ((0, 0), (1, 0), (1, 1)), (1, 1, 1), (1, 1, 2)
    return lax.reduce_window((x, places), (np.float32(-np.inf), np.int32(0)), larger, *sliding)[1]


def add_and_multiply(a, b):
    return a[0] + b[0], a[1] * b[1]


FUNCTIONS = {
    "lgamma": (lax.lgamma, REAL),
    "digamma": (lax.digamma, REAL),
    "next_after": (lambda x: lax.nextafter(x, x[::-1]), REAL),
    "fft": (jnp.fft.fft2, COMPLEX),
    "ifft": (jnp.fft.ifftn, COMPLEX),
    "rfft": (jnp.fft.rfft, REAL),
    "irfft": (lambda x: jnp.fft.irfft(x, 7), np.fft.rfft(REAL).astype(np.complex64)),
    "sign": (lax.sign, COMPLEX),
    "asin": (lax.asin, COMPLEX),
    "cosh": (lax.cosh, COMPLEX),
    "fold": (largest_with_its_place, REAL),
}


@pytest.mark.parametrize(("function", "x"), FUNCTIONS.values(), ids=FUNCTIONS)
def test_the_enclosure_holds_jaxs_result_and_not_one_a_tenth_off(function, x):
    text = jax.jit(function).lower(x).as_text()
    (ours,) = enclosures(text, x)
    theirs = widen(np.asarray(jax.jit(function)(x)), ours.dtype)
    assert not outside(theirs, ours).any()
    assert outside(theirs * 1.1, ours).mean() > 0.9
    assert Here().judge(Case(Graph.of(imported(text).program))).passed


def test_the_scaled_bessel_function_from_tiny_to_huge_arguments():
    text = """func.func @main(%x: tensor<6xf32>) -> tensor<6xf32> {
      %y = chlo.bessel_i1e %x : tensor<6xf32> -> tensor<6xf32>
      return %y : tensor<6xf32>
    }"""
    x = np.float32([1e-9, -0.5, 7, 999, -1001, 1e30])
    (ours,) = enclosures(text, x)
    np.testing.assert_allclose(ours.value, lax.bessel_i1e(x), rtol=1e-6)


def test_a_plain_pool_stays_one_step():
    pool = jax.jit(lambda x: lax.reduce_window(x, -np.inf, lax.max, (1, 2, 2), (1, 1, 1), "VALID"))
    program = imported(pool.lower(REAL).as_text()).program
    assert [node.step.kind for node in program.needed() if node.operands] == ["reduce_window"]


def test_a_fold_is_open_only_where_its_initial_value_would_show():
    def largest(x, init):
        return lax.reduce(x, init, lambda a, b: jnp.where(a > b, a, b), (1,))

    x, init = np.int32([[1, 2], [7, 4]]), np.int32(5)
    (ours,) = enclosures(jax.jit(largest).lower(x, init).as_text(), x, init)
    assert ours.radius.tolist() == [np.inf, 0] and ours.value[1] == 7


@pytest.mark.parametrize(
    ("groups", "received"),
    [
        ("{{0,1},{2,3}}", [0, 2, 1, 3, 4, 6, 5, 7]),
        ("mesh['i'=2,'j'=2] {'j'}", [0, 2, 1, 3, 4, 6, 5, 7]),
        ("mesh['i'=2,'j'=2] {'i'}", [0, 4, 2, 6, 1, 5, 3, 7]),
    ],
)
def test_an_all_to_all_of_tuples_sends_one_operand_to_each_device_of_the_group(groups, received):
    if "mesh" in groups and jax.__version_info__ < (0, 12):
        pytest.skip("groups along mesh axes are newer")
    text = f"""HloModule m
    ENTRY main {{
      a = s32[] parameter(0)
      b = s32[] parameter(1)
      ROOT r = (s32[], s32[]) all-to-all(a, b), channel_id=1, replica_groups={groups}
    }}"""
    program = imported(text, 4).program
    inputs = {name: Enclosure.of(np.array(i, np.int32), "int32") for i, name in enumerate(program.inputs)}
    results = Evaluation.of(program, inputs, Device()).results
    assert [(int(x.value), float(x.radius)) for x in results] == [(value, 0) for value in received]


def between_two_shards(function, *arrays):
    mesh = jax.sharding.Mesh(jax.devices()[:2], "i")
    mapped = jax.jit(jax.shard_map(function, mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P("i")))
    arrays = list(map(np.int32, arrays))
    return enclosures(mapped.trace(*arrays).lower(lowering_platforms=("cuda",)).as_text(), *arrays)[0]


def test_a_broadcast_gives_every_shard_the_value_of_its_source():
    ours = between_two_shards(lambda x: lax.pbroadcast(x, "i", 1), [1, 2, 3, 4])
    assert ours.value.tolist() == [3, 4, 3, 4] and not ours.doubtful


@pytest.mark.parametrize(
    ("change", "is_open"),
    [
        ({}, [False, False]),
        ({"targets": [0, 0, 0, 2]}, [True, False]),
        ({"targets": [0, 0, 1, 4]}, [False, True]),
        ({"starts": [0, 2, 0, 1]}, [False, True]),
        ({"expected": [1, 2, 2, 1]}, [True, False]),
    ],
)
def test_a_ragged_exchange_gives_the_example_of_jaxs_manual_and_is_open_where_its_runs_do_not_fit(change, is_open):
    tables = {"starts": [0, 1, 0, 1], "sizes": [1, 2, 1, 1], "targets": [0, 0, 1, 2], "expected": [1, 1, 2, 1]}
    exchange = functools.partial(lax.ragged_all_to_all, axis_name="i")
    ours = between_two_shards(exchange, [1, 2, 2, 3, 4, 0], [9] * 8, *(tables | change).values())
    assert np.isinf(ours.radius).reshape(2, 4).all(1).tolist() == is_open
    assert not outside(np.array([1, 3, 9, 9, 2, 2, 4, 9]), ours).any()


@pytest.mark.parametrize("dtype", ["int32", "uint32", "float32"])
@pytest.mark.parametrize("select", [lax.ge_p, lax.le_p])
def test_select_and_scatter_is_written_again_in_its_own_type(dtype, select):
    sliding = {"window_dimensions": (3,), "window_strides": (2,), "padding": ((0, 0),)}
    function = functools.partial(lax.select_and_scatter_add_p.bind, select_prim=select, **sliding)
    text = jax.jit(function).lower(np.ones(4, dtype), np.ones(9, dtype)).as_text()
    outcome = Here().judge(Case(Graph.of(imported(text).program)))
    assert (outcome.verdict, outcome.weak) == ("pass", False)


@pytest.mark.parametrize(
    "body",
    [
        '%y = "stablehlo.batch_norm_inference"(%x, %v, %v, %v, %v) {epsilon = 0.5 : f32, feature_index = 1}'
        " : (M, V, V, V, V) -> M",
        '%y, %a, %b = "stablehlo.batch_norm_training"(%x, %v, %v) {epsilon = 0.5 : f32, feature_index = 1}'
        " : (M, V, V) -> (M, V, V)",
        '%y, %a, %b = "stablehlo.batch_norm_grad"(%x, %v, %v, %v, %x) {epsilon = 0.5 : f32, feature_index = 1}'
        " : (M, V, V, V, M) -> (M, V, V)",
        '%y = "stablehlo.map"(%x, %x) ({ ^bb0(%a: S, %b: S): %c = stablehlo.multiply %a, %b : S\n'
        "stablehlo.return %c : S }) {dimensions = array<i64: 0, 1>} : (M, M) -> M",
    ],
)
def test_an_operation_that_jax_never_emits_means_what_xla_makes_of_it(body):
    text = f"func.func @main(%x: M, %v: V) -> M {{\n{body}\nreturn %y : M\n}}"
    for name, type in {"M": "tensor<5x3xf32>", "V": "tensor<3xf32>", "S": "tensor<f32>"}.items():
        text = re.sub(rf"\b{name}\b", type, text)
    outcome = Here().judge(Case(Graph.of(imported(text).program)))
    assert (outcome.verdict, outcome.weak) == ("pass", False)


@pytest.mark.parametrize(
    ("function", "platform"),
    [
        (lambda x: lax.cumsum(x, 1), "cuda"),
        (lambda x: lax.cumlogsumexp(x, 1, reverse=True), "cpu"),
        (lambda x: x.at[np.array([1, 1, 0])].subtract(x), "cpu"),
        (lambda x: x.at[np.array([1, 1, 0])].apply(lambda y: y * 2 + 1), "cpu"),
        (lambda x: largest_with_its_place(x[..., None] / 16 + jnp.arange(90) * 37 % 91, (2, 2, 40)), "cpu"),
        (lambda x: jnp.stack(lax.reduce((x, x + 9), (0.0, 1.0), add_and_multiply, (0,))), "cpu"),
        (
            lambda x: jnp.stack(lax.reduce_window((x, x + 9), (0.0, 1.0), add_and_multiply, (2, 2), (1, 1), "SAME")),
            "cpu",
        ),
        (lambda x: lax.mulhi((x * 1e8).astype("int32"), (x * -2e8).astype("int32")), "cpu"),
    ],
)
def test_a_lowering_is_read_as_steps_that_give_what_jax_does(function, platform):
    x = np.arange(-5, 7, dtype="float32").reshape(3, 4)
    program = imported(jax.jit(function).trace(x).lower(lowering_platforms=(platform,)).as_text()).program
    (ours,) = Evaluation.of(program, dict.fromkeys(program.inputs, Enclosure.of(x, "float32")), Device()).results
    np.testing.assert_allclose(ours.value, jax.jit(function)(x), rtol=1e-6)


@pytest.mark.parametrize("algorithm", list(lax.RandomAlgorithm))
@pytest.mark.parametrize(("shape", "dtype"), [((3, 5, 3), "uint32"), ((7,), "uint64")])
def test_random_bits_are_the_ciphers_and_none_comes_twice(algorithm, shape, dtype):
    def draw(state):
        return lax.rng_bit_generator(state, shape, dtype, algorithm)

    def is_right(next_state, bits):
        return Residuals(fills).mismatch(fills.on_given(), [next_state, bits]) is None

    with jax.enable_x64(True):
        state = np.array([2**63 + 5, 2**32 - 3], "uint64")
        program = imported(jax.jit(draw).lower(state).as_text()).program
        next_state, bits = map(np.array, jax.jit(draw)(state))
    fills = Fills(program, 0, Device(), given=dict.fromkeys(program.inputs, state))
    assert is_right(next_state, bits) and is_right(next_state, bits[::-1]) and not fills.weak
    assert not is_right(state, bits) and not is_right(next_state, np.concatenate([bits[:1], bits[:-1]]))
