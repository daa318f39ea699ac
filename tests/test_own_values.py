"""A program is judged on its own values, and what is wrong or unstable in it is placed on its line."""

import contextlib
import json
import re
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src import compiler
from jax._src.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from opsuite.cli.main import main
from opsuite.device.server import Server
from opsuite.importer.parsing import walk
from opsuite.inspection import inspector, recording
from opsuite.protocol.requests import Check, ReadProgram
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target

RANDOM = np.random.default_rng(0)


def normal(*shape, scale=1.0, dtype="float32"):
    return (scale * RANDOM.normal(size=shape)).astype(jnp.dtype(dtype))


def inspected(function, *args, assume=()):
    server = Server(Settings(assume=assume))
    target = Target("model", "object", whole=True)
    server.hold(Target("model", "object"), types.SimpleNamespace(function=function, args=args))
    outline = server.answer(ReadProgram(target=target))
    return server.answer(Check(outline.steps, target=target, values="exposed"))


def line(mark):
    """The place of the line that ends in this comment."""
    with open(__file__) as source:
        (number,) = (n for n, text in enumerate(source, 1) if text.rstrip().endswith(f"# {mark}"))
    return f"test_own_values.py:{number}"


@contextlib.contextmanager
def miscompiled(edit):
    """`edit` gets the operations of a copy of each module that is compiled."""
    real = compiler.backend_compile_and_load

    def compile(backend, module, *rest, **more):
        with module.context, ir.Location.unknown():
            module = ir.Module.parse(mlir.module_to_bytecode(module))
            edit(list(walk(module.operation)))
        return real(backend, module, *rest, **more)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiler, "backend_compile_and_load", compile)
        jax.clear_caches()
        yield
    jax.clear_caches()


def named(ops, name):
    return [op for op in ops if op.name == f"stablehlo.{name}"]


def scale(op, factors):
    """Multiplies its result."""
    type = op.result.type
    with ir.InsertionPoint.after(op):
        wide = mlir.ir_constant(np.broadcast_to(factors, type.shape).astype("float32"))
        wrong = stablehlo.multiply(op.result, stablehlo.convert(type, wide))
    op.result.replace_all_uses_except(wrong, wrong.owner.operation)


def narrow(op):
    """Rounds its operands to TF32."""
    with ir.InsertionPoint(op):
        for slot, x in enumerate(list(op.operands)):
            op.operands[slot] = stablehlo.reduce_precision(x, mlir.i32_attr(8), mlir.i32_attr(10))


def layer(x, w):
    with jax.named_scope("mlp"):
        y = x @ w  # dot
    return x + jnp.tanh(y)  # tanh


def unrolled(x, weights):
    for w in weights:
        x = layer(x, w)
    return x


def scanned(x, weights):
    return lax.scan(lambda x, w: (layer(x, w), None), x, weights)[0]  # scan


def arguments(dtype="float32", depth=20):
    return normal(8, 32, dtype=dtype), normal(depth, 32, 32, scale=1 / 16, dtype=dtype)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("function", [unrolled, scanned])
def test_a_deep_program_is_judged_in_every_operation(function, dtype):
    outcome = inspected(function, *arguments(dtype))
    found = outcome.inspection
    assert (outcome.verdict, found.judged, found.unchecked, found.doubt) == ("pass", found.operations, {}, "")
    assert found.step_sensitivity < (1e-5 if dtype == "float32" else 1e-2)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_one_element_of_one_dot_is_placed_on_its_line(dtype):
    factors = np.ones((8, 32))
    factors[5, 7] = 1.1
    with miscompiled(lambda ops: scale(named(ops, "dot_general")[13], factors)):
        (fault,) = inspected(unrolled, *arguments(dtype)).inspection.faults
    assert (fault.place, fault.mismatch.elements[0].index) == (f"{line('dot')}, in mlp", (5, 7))
    assert fault.cases[0].geometry.is_private and not fault.cases[1].geometry.is_private


@pytest.mark.skipif(not hasattr(lax, "fma"), reason="this JAX has no fma")
def test_a_fused_multiply_add_is_rounded_once():
    a = normal(8, 32)
    b = normal(8, 32)
    c = -a * b * (1 + normal(8, 32, scale=1e-3))

    def unfused(ops):
        (op,) = named(ops, "fma")
        x, y, z = op.operands
        with ir.InsertionPoint.after(op):
            product = stablehlo.reduce_precision(stablehlo.multiply(x, y), 7, 23)
            op.result.replace_all_uses_with(stablehlo.add(product, z))

    assert inspected(lax.fma, a, b, c).verdict == "pass"
    with miscompiled(unfused):
        assert inspected(lax.fma, a, b, c).verdict == "wrong"


def test_tf32_is_a_fault_where_it_is_not_allowed_and_else_the_cause_of_the_error():
    with miscompiled(lambda ops: narrow(named(ops, "dot_general")[3])):
        strict, lax_ = (inspected(unrolled, *arguments(), assume=words) for words in ((), ("precision=tf32",)))
    assert strict.inspection.faults[0].place.startswith(line("dot"))
    (note,) = lax_.inspection.notes
    assert lax_.passed and re.search(f"TF32 .* {line('dot')}, accounts for (9\\d|100)%.*highest", note)


def test_a_part_of_a_large_dot_becomes_the_case():
    factors = np.ones((300, 200))
    factors[299, 199] = -1
    with miscompiled(lambda ops: scale(named(ops, "dot_general")[0], factors)):
        (fault,) = inspected(jnp.dot, normal(300, 700), normal(700, 200)).inspection.faults
    assert fault.mismatch.elements[0].index == (299, 199)
    assert [x.shape for x in fault.cases[0].geometry.inputs] == [(16, 700), (700, 16)]


def in_turn(turn):
    """Doubles the loop's tanh in that turn."""

    def edit(ops):
        (tanh,) = named(ops, "tanh")
        counter = next(x for x in named(ops, "while")[0].regions[1].blocks[0].arguments if str(x.type) == "tensor<i32>")
        with ir.InsertionPoint.after(tanh):
            is_it = stablehlo.compare(
                counter, mlir.ir_constant(np.int32(turn)), stablehlo.ComparisonDirectionAttr.get("EQ")
            )
            twice = stablehlo.add(tanh.result, tanh.result)
            wrong = stablehlo.select(is_it, twice, tanh.result)
        tanh.result.replace_all_uses_except(wrong, [wrong.owner.operation, twice.owner.operation])

    return edit


def summing(x, turns):
    def body(state):
        return state[0] + 1, state[1] + jnp.tanh(x)  # turn

    return lax.while_loop(lambda state: state[0] < turns, body, (0, x))[1]


@pytest.mark.parametrize(("turns", "turn"), [(12, 7), (12, 11), (700, 333)], ids=["early", "last", "not sampled"])
def test_a_fault_in_one_turn_is_placed_in_that_turn(turns, turn, monkeypatch):
    monkeypatch.setattr(recording, "_MOST_TURNS", 256)
    with miscompiled(in_turn(turn)):
        outcome = inspected(lambda x: summing(x, turns), normal(4))
    assert [fault.place for fault in outcome.inspection.faults] == [f"{line('turn')}, turn {turn}"]


def test_a_loop_that_ends_early_is_wrong():
    def stop_early(ops):
        (compare,) = named(list(walk(named(ops, "while")[0]))[:4], "compare")
        with ir.InsertionPoint(compare):
            compare.operands[1] = mlir.ir_constant(np.int32(19))

    with miscompiled(stop_early):
        (fault,) = inspected(scanned, *arguments()).inspection.faults
    assert (fault.place, fault.summary) == (line("scan"), "while: it takes 19 turns, not 20")


def only_fused(factor):
    def edit(ops):
        tanh = named(ops, "tanh")[9]
        if all(use.owner.name == "stablehlo.add" for use in tanh.result.uses):
            scale(tanh, factor)

    return edit


def test_a_fault_that_vanishes_when_its_value_is_exposed_is_still_placed():
    with miscompiled(only_fused(1.001)):
        outcome = inspected(unrolled, *arguments())
    assert (outcome.verdict, outcome.inspection.faults, outcome.inspection.place) == ("wrong", (), line("tanh"))


def test_no_line_of_opsuite_is_given_as_the_place():
    with miscompiled(lambda ops: scale(named(ops, "tanh")[0], 2)):
        (fault,) = inspected(jnp.tanh, normal(4)).inspection.faults
    assert "python_program.py" not in fault.place


def test_so_is_one_within_the_noise_of_a_narrow_type():
    with miscompiled(only_fused(1.1)):
        (fault,) = inspected(unrolled, *arguments("bfloat16")).inspection.faults
    assert fault.place == line("tanh")


@pytest.mark.parametrize("mask", [-1e9, -1e5])
def test_rows_of_padding_neither_hide_a_fault_nor_make_a_program_unstable(mask):
    def padded(x, weights, is_padding):
        return jax.nn.softmax(unrolled(x, weights) + mask * is_padding)

    given = *arguments(depth=10), np.float32(np.arange(8) > 2)[:, None]
    assert inspected(padded, *given).passed
    with miscompiled(only_fused(1.002)):
        assert inspected(padded, *given).verdict == "wrong"


def test_masked_elements_of_a_result_hide_nothing_in_the_others():
    def logits(x, weights):
        return jnp.where(np.arange(32) < 5, unrolled(x, weights), -1e9) / 0.7

    with miscompiled(only_fused(1.001)):
        assert inspected(logits, *arguments(depth=10)).verdict == "wrong"


@pytest.mark.skipif(jax.device_count() < 4, reason="it needs four devices")
def test_the_operations_in_a_shard_map_are_judged_on_each_device():
    def body(x, weights):
        def summed(x, w):
            return x + lax.psum(jnp.tanh(x @ w) @ w.T, "i") * (1 + lax.axis_index("j")), None  # mapped

        return lax.scan(summed, x, weights)[0]

    mesh = jax.make_mesh((2, 2), ("i", "j"), (jax.sharding.AxisType.Auto,) * 2)
    function = jax.shard_map(body, mesh=mesh, in_specs=(jax.P("j"), jax.P(None, None, "i")), out_specs=jax.P("j"))
    given = arguments("bfloat16", depth=3)
    right = inspected(function, *given)
    assert right.passed and right.inspection.judged == right.inspection.operations > 30
    with miscompiled(lambda ops: [scale(op, 1.03) for op in named(ops, "tanh")]):
        outcome = inspected(function, *given)
    assert outcome.inspection, outcome.summary
    assert [fault.place for fault in outcome.inspection.faults] == [f"{line('mapped')}, turn 0"]


def test_a_number_in_place_of_a_sure_nan_is_wrong():
    def absolute(ops):
        for root in named(ops, "sqrt"):
            if all(use.owner.name == "func.return" for use in root.result.uses):
                with ir.InsertionPoint(root):
                    root.operands[0] = stablehlo.abs(root.operands[0])

    with miscompiled(absolute):
        assert inspected(lambda x: lax.sqrt(x), np.float32([-4, 4])).verdict == "wrong"


def test_a_function_that_is_called_on_its_own_result_can_be_left_unexposed():
    def twice(x, weights):
        return jax.nn.relu(jax.nn.relu(unrolled(x, weights)))

    with miscompiled(only_fused(1.1)):
        assert inspected(twice, *arguments("bfloat16", depth=10)).inspection.faults


def test_a_program_too_large_for_one_run_takes_several(monkeypatch):
    monkeypatch.setitem(inspector._BUDGET, True, 40_000)
    monkeypatch.setattr(recording, "WEIGHTS", 1000)
    runs = []
    with miscompiled(lambda ops: (runs.append(1), [scale(op, 2) for op in named(ops, "tanh")[19:]])):
        found = inspected(unrolled, *arguments()).inspection
    assert len(runs) > 2 and found.judged == found.operations and [x.place for x in found.faults] == [line("tanh")]


def routed(x, router, experts):
    weights, chosen = lax.top_k(jax.nn.softmax(x @ router), 2)
    return jnp.einsum("tk,td,tkde->te", weights, x, experts[chosen])


def decoded(table, first):
    def step(token, _):
        return ((table[token] @ table.T).at[token].set(-jnp.inf).argmax(),) * 2

    return lax.scan(step, first, length=9)[1]


def masked_nan(x):
    return jnp.where(x > 0, jnp.sqrt(x), 0)


def redundant_bias(x, bias):
    return jax.grad(lambda b: jax.nn.logsumexp(x + b) - (x + b).mean())(bias)


def in_a_branch(x):
    return lax.cond(x.sum() > 1e6, jnp.sin, jnp.cos, x)


def observed(x):
    jax.debug.callback(lambda _: None, x)
    return x * x


RIGHT = {
    "routing": (routed, *(normal(*shape, dtype="bfloat16") for shape in ((64, 16), (16, 8), (8, 16, 16)))),
    "decoding": (decoded, normal(50, 8, dtype="bfloat16"), np.int32(3)),
    "rejection": (lambda key: jax.random.gamma(key, 2.0, (8,)), jax.random.key(0)),
    "solver": (lambda a, b: jax.scipy.sparse.linalg.cg(a @ a.T + 9 * jnp.eye(9), b)[0], normal(9, 9), normal(9)),
    "masked NaN": (masked_nan, normal(20)),
    "given NaN": (lambda x: x + 1, np.float32([1, np.nan])),
    "two masks": (lambda x, mask: x + mask + mask, normal(3), np.float32([0, 0, np.finfo("f").min])),
    "impossible": (lambda p: jnp.log(p), np.float32([0, 1])),
    "redundant bias": (redundant_bias, normal(100), np.float32(0.3)),
    "branch": (in_a_branch, normal(5)),
    "callback": (observed, normal(5)),
    "donated": (jax.jit(lambda x, y: (x + y, x), donate_argnums=0), normal(5), normal(5)),
    "static leaves": (lambda layer, x: layer["f"](x), {"f": jnp.tanh, "name": "first"}, normal(5)),
    "polygamma": (lambda u: (lax.polygamma(jnp.float32(1), u), lax.zeta(2 + u, u)), abs(normal(200)) + 0.01),
    "no values": (scanned, *(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in arguments())),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_program_passes(name):
    outcome = inspected(*RIGHT[name])
    assert (outcome.verdict, outcome.inspection.unchecked, outcome.inspection.doubt) == ("pass", {}, ""), (
        outcome.summary
    )


@pytest.mark.older_jax
def test_an_operation_gets_the_very_value_that_was_exposed():
    assert inspected(lambda x: x / 768 + 1e-5, normal(1, 16, 1)).passed


def test_an_opaque_call_costs_only_itself():
    def around(x):
        return jnp.sin(jax.pure_callback(np.cbrt, x, jnp.exp(x)))  # around

    with miscompiled(lambda ops: [scale(op, 1.001) for op in named(ops, "sine")]):
        found = inspected(around, normal(6)).inspection
    assert (found.judged, sum(found.unchecked.values()), found.faults[0].place) == (2, 1, line("around"))


def variance(x):
    squares = (x * x).mean(-1)
    return squares - x.mean(-1) ** 2  # cancels


def length(x):
    x = 2 * x
    return jnp.linalg.norm(x)  # norm


def overflowing(x):
    squares = x * x  # overflows
    return x * lax.rsqrt(squares.sum())


def two_nans(x):
    hidden = jnp.where(x > 0, jnp.log(x), 0)
    return hidden + jnp.sqrt(x)  # reaches


def confident(logits):
    logs = jax.nn.log_softmax(logits)  # confident
    return logs[np.arange(1)]


def counted(table):
    return table.at[np.zeros(900, int)].add(1)  # counted


def chaotic(x):
    return lax.fori_loop(0, 80, lambda _, x: 3.9 * x * (1 - x), x)  # chaos


@pytest.mark.parametrize(
    ("function", "x", "symptom", "place"),
    [
        (confident, np.float32([20, 0, -1]), "cancellation in log", line("confident")),
        (counted, np.zeros(2, jnp.bfloat16), "narrow sum in scatter", line("counted")),
        (chaotic, np.float32([0.1, 0.2, 0.3, 0.4]), "growing error in subtract", line("chaos")),
        (variance, 1e4 + normal(4, 256), "cancellation in subtract", line("cancels")),
        (jax.grad(length), np.zeros(3, "float32"), "NaN in multiply", f"{line('norm')}, in the gradient"),
        (overflowing, np.float16([300, 1]), "overflow in multiply", line("overflows")),
        (two_nans, np.float32([-1, 1]), "NaN in sqrt", line("reaches")),
    ],
)
def test_an_unstable_program_is_told_where_it_starts(function, x, symptom, place):
    outcome = inspected(function, x)
    assert (outcome.verdict, outcome.symptom) == ("unstable", symptom)
    assert outcome.inspection.place.partition(", turn")[0] == place


def test_generated_values_show_nothing_to_be_unstable():
    assert inspected(lambda x: jnp.sqrt(x - 5), jax.ShapeDtypeStruct((9,), "float32")).passed


def test_an_unstable_program_fails_until_it_is_accepted_and_keeps_its_values_private(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPSUITE_WORKERS", "1")
    (tmp_path / "m.py").write_text(
        "import numpy as np\nfunction = lambda x: abs(x + 1) - 1\nargs = (np.float32(1.2345e-9),)"
    )
    assert main(["run", "--whole", "m.py", "--json", "out.json"]) == 1
    result = json.loads((tmp_path / "out.json").read_text())
    (finding,) = result["findings"]
    assert result["verdicts"] == {"unstable": 1} and finding["summary"].startswith("m.py:2: ")
    assert "1.2345e-09 in exact arithmetic" in capsys.readouterr().out
    assert main(["accept", finding["id"], "--note", "meant"]) == 0
    assert main(["run", "--whole", "m.py"]) == 0
    assert main(["report", "--out", ".opsuite/page.html"]) == 0
    assert "<title>m.py:2: add is off by" in (tmp_path / ".opsuite/page.html").read_text()
    committed = [path for path in (tmp_path / ".opsuite").rglob("*.*") if "private" not in path.parts]
    assert committed and not any("1.2345" in path.read_text() for path in committed)


def test_each_line_with_a_wrong_operation_is_named():
    def function(a, b):
        u = jnp.sin(a)  # first sine
        return u, jnp.sin(b)  # second sine

    with miscompiled(lambda ops: [scale(op, 1.5) for op in named(ops, "sine")]):
        found = inspected(function, normal(8), normal(8)).inspection
    assert [fault.place for fault in (*found.faults, *found.further_faults)] == [
        line("first sine"),
        line("second sine"),
    ]
    assert not found.doubt


def is_exposed(ops):
    return len(next(op for op in ops if op.name == "func.return").operands) > 1


def test_a_wrong_operation_does_not_speak_for_a_fault_that_needs_a_fusion():
    def edit(ops):
        scale(*named(ops, "sine"), 1.5)
        if not is_exposed(ops):
            scale(*named(ops, "cosine"), 1.5)

    with miscompiled(edit):
        found = inspected(lambda x: jnp.sin(x) + jnp.cos(x), normal(8)).inspection
    assert len(found.faults) == 1 and "further fault" in found.doubt


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (-1, "wrong"), (0, "wrong")])
def test_an_infinity_that_the_program_asks_for_must_be_there(factor, verdict):
    x = np.linspace(1, 2, 8, dtype="float32")

    def edit(ops):
        if not is_exposed(ops):
            scale(*named(ops, "select"), np.where(x > 1.5, 1, factor))

    with miscompiled(edit):
        assert inspected(lambda x: lax.select(x > 1.5, jnp.sin(x), jnp.full(8, -jnp.inf)), x).verdict == verdict


def test_an_integer_that_is_free_to_differ_hides_no_other():
    x = np.full(40_000, 3, "float32")
    x[0] = np.nan
    spoilt = np.zeros(x.shape, "int32")
    spoilt[[0, 30_000]] = 7

    def edit(ops):
        op = named(ops, "convert")[0]
        with ir.InsertionPoint.after(op):
            wrong = stablehlo.add(op.result, mlir.ir_constant(spoilt))
        op.result.replace_all_uses_except(wrong, wrong.owner.operation)

    with miscompiled(edit):
        assert inspected(lambda x: x.astype("int32"), x).inspection.faults


def test_a_program_with_only_some_values_says_what_that_leaves_out():
    found = inspected(lambda x, y: jnp.sqrt(x) * y, normal(8), jax.ShapeDtypeStruct((8,), "float32")).inspection
    assert "whether it is stable was not judged" in found.notes[-1]
