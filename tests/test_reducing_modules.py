"""A fault that needs more than a program's steps is reduced all the same, and gets a script."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from opsuite.cases.case import Case
from opsuite.cases.module_text import traits
from opsuite.cli.main import main
from opsuite.database.store import Database
from opsuite.subjects.module_cases import edited, graph_of
from opsuite.triage.bug_report import title

COMPILER = """\
import jax, jax.numpy as jnp, numpy as np
from jax._src import compiler
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

def walk(op):
    for inner in [view.operation for region in op.regions for block in region for view in block]:
        yield inner
        yield from walk(inner)

def named(op, name):
    return [inner for inner in walk(op) if inner.name.endswith(name)]

def compile(backend, module, *rest, real=compiler.backend_compile_and_load, **more):
    with module.context, ir.Location.unknown():
        module = ir.Module.parse(mlir.module_to_bytecode(module))
        spoil(module.operation)
    return real(backend, module, *rest, **more)

compiler.backend_compile_and_load = compile
random = np.random.default_rng(0)
"""
DONATION = """
def spoil(module):
    main = named(module, "func.func")[0]
    attributes = main.attributes["arg_attrs"] if "arg_attrs" in main.attributes else ()
    donated = [x for x, own in zip(main.regions[0].blocks[0].arguments, attributes) if "aliasing" in str(own)]
    last = named(main, "func.return")[0]
    for slot, value in enumerate(list(last.operands)):
        if value in donated:
            with ir.InsertionPoint(last):
                last.operands[slot] = stablehlo.negate(value)

def step(state, x):
    return jnp.tanh(x @ state[0]).sum(), state[0] - x.mean(), state[1]

function = jax.jit(step, donate_argnums=0)
args = (np.eye(6, dtype="float32"), np.full(7, 1234.5, "float32")), np.ones((5, 6), "float32")
"""
CALLED_LOOP = """
def spoil(module):
    functions = {op.attributes["sym_name"].value: op for op in named(module, "func.func")}
    for call in (call for loop in named(module, ".while") for call in named(loop, "func.call")):
        if named(functions[call.attributes["callee"].value], ".while"):
            raise RuntimeError("INTERNAL: a loop has no builder")

@jax.jit
def turn(x):
    return jax.lax.while_loop(lambda x: x[0] < 2, lambda x: x + 1, x) + 1 + abs(jnp.sin(x))

def function(x, w):
    return jax.lax.while_loop(lambda x: x[0] < 3, turn, jnp.tanh(x @ w))

args = np.ones(500, "float32"), np.ones((500, 500), "float32")
"""
FUSION = """
def spoil(module):
    for op in named(module, ".sine"):
        if [use.owner.name for use in op.result.uses] == ["stablehlo.subtract"]:
            op.result.replace_all_uses_with(op.operands[0])

def function(x, weights):
    for number, w in enumerate(weights):
        x = x + jnp.tanh(x @ w)
        if number == 30:
            x = x - jnp.sin(x)  # fused
    return x

args = random.normal(size=(2, 8)).astype("float32"), list(random.normal(size=(35, 8, 8)).astype("float32") / 40)
"""


@pytest.fixture
def found(tmp_path, monkeypatch):
    """The one finding of a program that is compiled by its own faulty compiler."""
    monkeypatch.chdir(tmp_path)

    def run(source, seconds=60):
        Path("model.py").write_text(COMPILER + source)
        assert main(["run", "--whole", "model.py", "--workers=1", f"--shrink-time={seconds}"]) == 1
        (finding,) = Database(Path(".opsuite")).findings()
        assert finding.reproducer == "verified"
        return finding

    return run


def operations(text):
    return set(re.findall(r"stablehlo\.(\w+)", text)) - {"return", "constant"}


def test_a_fault_of_a_donation_is_reduced_and_titled_by_it(found):
    finding = found(DONATION)
    graph = finding.case.geometry
    assert (operations(graph.module), len(graph.inputs), len(graph.results)) == (set(), 1, 1)
    assert title(finding).startswith("A module with a donation gives")
    public = [path for path in Path(".opsuite").rglob("*.*") if "private" not in path.parts]
    assert public and not any(re.search(r"1234\.5|@main", path.read_text()) for path in public)
    assert main(["accept", finding.id, "--note=reported"]) == 0
    assert main(["run", "--whole", "model.py", "--workers=1", "--shrink-time=0"]) == 0


def test_an_error_of_nested_loops_is_reduced_without_the_values_that_are_too_large(found):
    finding = found(CALLED_LOOP)
    assert operations(finding.case.geometry.module) <= {"while", "compare"}
    assert title(finding).startswith("A module with a loop in a loop raises an error while compiling")


def test_a_module_whose_loops_have_no_sure_end_gets_a_script_that_compiles_it(found):
    assert "tanh" in found(CALLED_LOOP, seconds=0).case.geometry.module


def test_a_fault_of_a_fusion_in_a_large_program_is_cut_out(found):
    finding = found(FUSION, seconds=0)
    line = 1 + (COMPILER + FUSION).partition("# fused")[0].count("\n")
    assert [step.kind for step in finding.case.geometry.all_steps] == ["add", "sine", "subtract"]
    assert (finding.place, finding.whole) == (f"model.py:{line}", "")


def reduced(text, fails):
    case = Case(graph_of(text))
    while smaller := next((each.case for each in edited(case, 0) if fails(each.case.geometry.module)), None):
        case = smaller
    return case.geometry.module


def test_a_module_loses_its_calls_branches_loops_and_sizes():
    def function(x):
        looped = lax.scan(lambda x, _: (jax.nn.softmax(x), None), x, length=3)[0]
        return lax.cond(x[0] > 0, jnp.sin, jnp.cos, looped * 1j).real

    def fails(text):
        return "exponential" in text and re.search(r"@main.* -> .*f32", text)

    text = reduced(jax.jit(function).lower(np.ones(12, "float32")).as_text(), fails)
    assert (operations(text), text.count("func.func"), "tensor<12x" in text) == ({"exponential"}, 1, False)


def test_dead_code_goes_only_where_the_fault_does_without_it():
    text = """func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %needed = stablehlo.sine %x : tensor<f32>
      %spare = stablehlo.cosine %x : tensor<f32>
      %result = stablehlo.tanh %x : tensor<f32>
      return %result : tensor<f32>
    }"""
    assert operations(reduced(text, lambda text: ".sine" in text and "return %0" not in text)) == {"sine"}


def test_a_reduction_keeps_its_combiner_and_its_initial_value():
    text = jax.jit(lambda x: lax.cummax(x) + x.min()).lower(np.ones(6, "float32")).as_text()
    text = reduced(text, lambda text: "reduce_window" in text)
    assert "stablehlo.maximum" in text and "0xFF800000" in text and "minimum" not in text


def test_a_donation_follows_its_result():
    function = jax.jit(lambda x, y: (x + 1, jnp.sin(y)), donate_argnums=(0, 1))
    text = function.lower(np.ones(2, "float32"), np.ones(3, "float32")).as_text()
    text = reduced(text, lambda text: "sine" in text and "aliasing" in text)
    assert "@main(%arg0: tensor<3xf32> {tf.aliasing_output = 0 : i32}) -> tensor<3xf32>" in text


def test_a_loop_is_in_a_loop_through_a_call_and_not_after_it():
    once = jax.jit(lambda x: lax.while_loop(lambda x: x < 3, lambda x: x + 1, x))
    twice = jax.jit(lambda x: lax.while_loop(lambda x: x < 2, lambda x: x + 2, x) + once(x))
    nested = jax.jit(lambda x: lax.while_loop(lambda x: x < 2, once, x))
    assert [traits(f.lower(1).as_text()) for f in (twice, nested)] == [["a loop"], ["a loop in a loop"]]
