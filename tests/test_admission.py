"""A module's text is run on the devices that it speaks of, made fit for XLA, or refused with its line and cause."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src import compiler

from opsuite.cases.compiled import devices_needed
from opsuite.cases.script import IMPORTS, render
from opsuite.device.server import Server
from opsuite.errors import InputError
from opsuite.importer import admission
from opsuite.protocol.requests import Check, ReadProgram
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target

pytestmark = pytest.mark.older_jax
X = np.arange(16, dtype=np.float32).reshape(4, 4) + 9 * np.eye(4, dtype=np.float32)
ADD = "add {\n a = f32[] parameter(0)\n b = f32[] parameter(1)\n ROOT c = f32[] add(a, b)\n}"


def mlir(*lines, argument="", header="", before=""):
    """The first of `lines` is on line 3."""
    body = "\n".join(lines).replace("T", "tensor<4xf32>")
    main = f"func.func @main(%x: tensor<4xf32> {argument}) -> tensor<4xf32> {{\n{body}\nreturn %y : tensor<4xf32>\n}}"
    return f"module {header} {{ {before}\n{main}\n}}"


def hlo(*lines, header=""):
    """The first of `lines` is on line 3."""
    return "\n".join([f"HloModule m{header}", "ENTRY main {", *lines, "}", ""])


def reducing(attributes, header=""):
    body = f"x = f32[4] parameter(0)\nROOT y = f32[4] all-reduce(x), to_apply=add, {attributes}"
    return f"HloModule m{header}\n{ADD}\nENTRY main {{\n{body}\n}}"


def lowered(function, *args):
    return jax.jit(function).lower(*args)


@pytest.fixture
def judged(tmp_path):
    """Gives a module's outline and its outcome."""

    def judged(text):
        (tmp_path / "m.txt").write_text(text)
        server = Server(Settings())
        target = Target.program(str(tmp_path / "m.txt"))
        outline = server.answer(ReadProgram(target=target))
        return outline, server.answer(Check(outline.steps, target=target))

    return judged


@pytest.fixture
def compiles(monkeypatch):
    """The replicas and partitions of each module that goes through JAX's own call of the compiler."""
    seen = []
    real = compiler.backend_compile_and_load

    def watched(backend, module, devices, options, *rest):
        seen.append((options.num_replicas, options.num_partitions))
        return real(backend, module, devices, options, *rest)

    monkeypatch.setattr(compiler, "backend_compile_and_load", watched)
    return seen


NEGATE = "%y = stablehlo.negate %x : T"
SHARDED = {
    "tiles in HLO": (hlo("x = f32[4] parameter(0), sharding={devices=[2]<=[2]}", "ROOT y = f32[4] negate(x)"), (1, 2)),
    "partial tiles": (
        mlir(NEGATE, argument='{mhlo.sharding = "{devices=[2,2]0,1,2,3 last_tile_dim_replicate}"}'),
        (1, 4),
    ),
    "a mesh": (
        mlir(
            NEGATE,
            argument='{sdy.sharding = #sdy.sharding<@m, [{"a"}]>}',
            before='sdy.mesh @m = <["a"=2, "b"=2, "c"=2]>',
        ),
        (1, 8),
    ),
    "a header alone": (
        hlo("x = f32[4] parameter(0)", "ROOT y = f32[4] negate(x)", header=", num_partitions=2"),
        (1, 2),
    ),
    "declared replicas": (reducing("replica_groups={}", ", replica_count=3"), (3, 1)),
    "groups of replicas": (reducing("replica_groups={{0,2},{1,3}}"), (4, 1)),
    "a replica's id": (
        mlir(
            "%i = stablehlo.replica_id : tensor<ui32>",
            "%f = stablehlo.convert %i : (tensor<ui32>) -> tensor<f32>",
            "%b = stablehlo.broadcast_in_dim %f, dims = [] : (tensor<f32>) -> T",
            "%y = stablehlo.add %x, %b : T",
            header="attributes {mhlo.num_replicas = 2 : i32}",
        ),
        (2, 1),
    ),
}


@pytest.mark.parametrize(("text", "grid"), SHARDED.values(), ids=SHARDED)
def test_a_module_runs_on_the_devices_that_it_speaks_of(judged, compiles, text, grid):
    outline, outcome = judged(text)
    assert (outcome.verdict, outcome.weak) == ("pass", False), outcome
    assert compiles == [grid]
    assert outline.devices == devices_needed(outline.kept.plan) == grid[0] * grid[1]


def test_the_hlo_of_a_sharded_function_runs_on_its_devices(judged, compiles):
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]), "i")
    summed = jax.shard_map(lambda x: lax.psum(x, "i"), mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P())
    text = lowered(summed, X).as_text("hlo").replace("num_partitions=2", "num_partitions=1")
    assert judged(text)[1].verdict == "pass"
    assert compiles == [(1, 2)]


def test_the_script_of_a_module_gives_each_replica_its_own_arguments(judged):
    case = judged(reducing("replica_groups={{0,1}}"))[0].kept
    names = {}
    exec(f"{IMPORTS}\n{render(case.plan).definitions}", names)
    np.testing.assert_array_equal(names["run"](X[0], X[1]), [X[0] + X[1]] * 2)


def printing(x):
    jax.debug.print("{}", x[0])
    return x * 2


MADE_FIT = {
    "optimised": lambda: lowered(lambda x: jnp.sin(x.T @ x).reshape(2, 8).sum(1), X).compile().as_text(),
    "layouts": lambda: hlo(
        "x = f32[2,3]{0,1} parameter(0)", "c = f32[2,3]{1,0} copy(x)", "ROOT y = f32[3,2]{0,1} bitcast(c)"
    ),
    "a bitcast to another dtype": lambda: hlo("x = s32[2,3] parameter(0)", "ROOT y = u32[6] bitcast(x)"),
    "an argument's layout": lambda: mlir(NEGATE, argument='{mhlo.layout_mode = "{0,1}"}').replace("<4x", "<4x3x"),
    "print": lambda: lowered(printing, X).as_text(),
    "foreign attributes": lambda: mlir(
        "%y = stablehlo.negate %x {note = [#other<mark>]} : T",
        argument='{other.role = #other.input<1>, jax.arg_info = "x"}',
        header="attributes {other.device = #other.device<0>}",
    ),
    "fence": lambda: f"It fails:\n\n```mlir\n{mlir(NEGATE)}\n```\n\nwith\n\n```sh\nrun it\n```\n",
}


@pytest.mark.parametrize("text", MADE_FIT.values(), ids=MADE_FIT)
def test_what_can_be_made_fit_for_xla_is_checked(judged, text):
    outcome = judged(text())[1]
    assert (outcome.verdict, outcome.weak) == ("pass", False), outcome


def test_a_bitcast_reads_the_same_memory():
    text = hlo("x = f32[2,3]{0,1} parameter(0)", "ROOT y = f32[6]{0} bitcast(x)")
    assert "transpose %arg0, dims = [1, 0]" in admission.of_text("m", text).text


def nested_calls(depth):
    head = "func.func private @f{}(%x: tensor<4xf32>) -> tensor<4xf32> {{"
    twice = "%a = call @f{0}(%x) : (T) -> T %b = call @f{0}(%a) : (T) -> T return %b : T }}"
    functions = [head.format(level + 1) + twice.format(level) for level in range(depth)]
    functions.append(head.format(0) + "%a = stablehlo.negate %x : T return %a : T }")
    return mlir(f"%y = call @f{depth}(%x) : (T) -> T", before=" ".join(functions).replace("T", "tensor<4xf32>"))


TOKEN = "%t = stablehlo.after_all : !stablehlo.token"
REFUSED = {
    "callback": (
        mlir("%y = stablehlo.custom_call @xla_ffi_python_cpu_callback(%x) : (T) -> T"),
        "m:3: xla_ffi_python_cpu_callback calls a Python function",
    ),
    "outfeed": (
        mlir(TOKEN, '%u = "stablehlo.outfeed"(%x, %t) : (T, !stablehlo.token) -> !stablehlo.token', NEGATE),
        "m:4: stablehlo.outfeed exchanges values with the host",
    ),
    "unregistered": (mlir('%y = "other.thing"(%x) : (T) -> T'), "m:3: other.thing is no operation"),
    "unregistered, with its source": (
        mlir('%y = "other.thing"(%x) : (T) -> T loc("model.py":70:1)'),
        "m:3: other.thing is no operation",
    ),
    "bitcast to another width": (
        hlo("x = f32[4] parameter(0)", "a = f32[2,2] bitcast(x)", "ROOT other = s16[8] bitcast(a)"),
        "m:5: mhlo.bitcast belongs to a module that a backend has optimised",
    ),
    "partitioned": (
        reducing("channel_id=1, replica_groups={{0,1}}, use_global_device_ids=true", ", num_partitions=2"),
        "m:9: the module is partitioned already",
    ),
    "two counts": (
        hlo("ROOT x = f32[4] parameter(0), sharding={devices=[2]<=[2]}", header=", num_partitions=4"),
        "they speak of 2 and 4 devices",
    ),
    "huge mesh": (mlir(NEGATE, before='sdy.mesh @m = <["a"=65536, "b"=4096]>'), "needs 268,435,456 devices"),
    "unfolding": (nested_calls(30), "m:1: with its calls unfolded, it has more than 2,000,000 operations"),
    "token": (hlo("t = token[] parameter(0)", "ROOT y = f32[] constant(1)"), "m:2: an argument is !stablehlo.token"),
    "recursion": (mlir("%y = call @main(%x) : (T) -> T"), "m:3: @main calls itself"),
    "error in a fence": (f"Here:\n```\n{mlir('%y = nonsense')}\n```", "m:5: "),
    "two fences": (f"```\n{mlir(NEGATE)}\n```\n" * 2, "m:10: a second module"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_is_refused_with_its_line_and_cause(text, message):
    with pytest.raises(InputError, match=message):
        admission.of_text("m", text)


def test_a_function_keeps_its_module_only_if_that_runs_in_another_process():
    calling = lowered(lambda x: jax.pure_callback(np.sin, jax.ShapeDtypeStruct(x.shape, x.dtype), x), X)
    plain = lowered(jnp.negative, X).as_text()
    assert admission.standalone(calling.as_text()) == ""
    assert "callback" not in admission.standalone(lowered(printing, X).as_text())
    assert admission.standalone(plain) == plain


@pytest.mark.parametrize("version", ["", "{api_version = 4 : i32, backend_config = {}}"])
def test_a_custom_call_of_another_backend_is_unsupported(judged, version):
    outcome = judged(mlir(f"%y = stablehlo.custom_call @elsewhere(%x) {version} : (T) -> T"))[1]
    assert outcome.verdict == "unsupported" and "elsewhere" in outcome.summary


@pytest.mark.parametrize(
    ("error", "verdict"),
    [(RuntimeError("INTERNAL: no code"), "error"), (IndexError("map::at"), "error"), (TypeError("no"), "unsupported")],
)
def test_what_the_compiler_raises_is_a_finding_and_a_wrong_call_of_it_is_not(judged, monkeypatch, error, verdict):
    def backend_compile_and_load(*arguments):
        raise error

    text = mlir("%y = stablehlo.cholesky %x : T").replace("<4xf32>", "<4x4xf32>")
    monkeypatch.setattr(compiler, "backend_compile_and_load", backend_compile_and_load)
    assert judged(text)[1].verdict == verdict


def test_what_our_own_code_raises_around_the_compiler_is_no_finding(judged, monkeypatch):
    monkeypatch.delattr(jax, "make_array_from_single_device_arrays")
    assert judged(mlir(NEGATE))[1].verdict == "unsupported"
