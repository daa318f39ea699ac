"""`opsuite diff` tells rounding from a difference, and says where two runs part."""

import dataclasses
import json
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opsuite
from opsuite.cli.main import main
from opsuite.database.store import Database
from opsuite.device.server import Server
from opsuite.differences.comparison import Comparison
from opsuite.differences.side import Saved
from opsuite.errors import InputError
from opsuite.protocol.requests import Check, ReadProgram, Saving
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import BatchAxis, Target
from opsuite.releases import environments

MODEL = """\
import jax, jax.numpy as jnp, numpy as np
def function(w, x):
    scores = x @ x.mT / 3
    scores = jnp.where(np.tri(6, dtype=bool), scores, -1e9)
    x = x + jax.nn.softmax(scores) @ x
    x = x @ w
    x = x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5)
    return 0.7 * jnp.tanh(x) + x
random = np.random.default_rng(0)
args = (random.normal(size=(16, 16)).astype("float32") / 4, random.normal(size=(4, 6, 16)).astype("float32"))
"""
SINE_FOR_TANH = """
from jax.interpreters import mlir
from jaxlib.mlir.dialects import stablehlo
if {}:
    mlir.register_lowering(jax.lax.tanh_p, lambda _, x, **more: [stablehlo.sine(x)])
"""
# Only a module of several operations is spoilt, and so no eager run.
WRONG_UNDER_JIT = """
from jax._src import compiler
from jaxlib.mlir import ir
real = compiler.backend_compile_and_load
def compile(backend, module, *rest, **more):
    text = module.operation.get_asm(enable_debug_info=True)
    if text.count("stablehlo.") > 12:
        module = ir.Module.parse(text.replace("stablehlo.tanh", "stablehlo.sine"), module.context)
    return real(backend, module, *rest, **more)
compiler.backend_compile_and_load = compile
"""


def saved(folder, name, text, other=None, assume=(), **way):
    (path := folder / f"{name}.py").write_text(text)
    server = Server(Settings(assume=assume))
    program = dataclasses.replace(Target.program(str(path)), **way)
    steps = server.answer(ReadProgram(target=program)).steps
    saving = Saving(str(folder / f"{name}.npz"), other.path if other else "", bool(way))
    server.answer(Check(steps, target=program, values="exposed", saving=saving))
    return Saved(saving.path)


def edited(*edits):
    text = MODEL
    for old, new in zip(edits[::2], edits[1::2]):
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("before"), "before", MODEL)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPSUITE_WORKERS", "1")
    monkeypatch.setenv("OPSUITE_SHRINK_TIME", "0")
    return tmp_path


def diffed(*arguments):
    status = main(["diff", *arguments, "--json", "out.json"])
    with open("out.json") as file:
        return status, json.load(file)


@pytest.mark.parametrize(
    ("edits", "line"),
    [
        (("1e-5", "9e-6"), 7),
        (("x @ w", "x @ w.T"), 6),
        (("np.tri(6,", "np.tri(6, k=1,"), 4),
        ((" / 3", ""), 3),
        (("-1e9", "-9.0"), 4),
        ((" / 3", " * (1 / 3)", "0.7 * jnp.tanh(x)", "0.7 * jax.nn.soft_sign(x)"), 8),
        ((" / 3", " * (1 / 3)", "1e-5", "1e-6"), 7),
        (("tanh(x) + x", "tanh(x)[:2] + x[:2]"), 8),
    ],
)
def test_a_slip_differs_on_its_line(before, tmp_path, edits, line):
    difference = Comparison(before, saved(tmp_path, "after", edited(*edits))).difference()
    assert (difference.verdict, difference.place) == ("differs", f"after.py:{line}")


def test_the_other_file_s_line_is_right_after_lines_have_moved(before, tmp_path):
    norm = "x = x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5)"
    split = "mean = (x**2).mean(-1, keepdims=True)\n\n    x = x * jax.lax.rsqrt(mean + 1e-6)"
    difference = Comparison(before, saved(tmp_path, "after", edited(norm, split))).difference()
    assert "before.py:7" in repr(difference) and difference.place == "after.py:9"


@pytest.mark.parametrize(
    "edits",
    [
        ("x @ x.mT / 3", "(x * 3**-0.5) @ (x * 3**-0.5).mT"),
        ("x = x @ w", "x = x[..., :5] @ w[:5] + x[..., 5:] @ w[5:]"),
        ("0.7 * jnp.tanh(x)", "1.4 * jax.nn.sigmoid(2 * x) - 0.7"),
        ("x = x @ w", "x = (w @ x.mT).mT * 0.1 * 10", "(16, 16))", "(16, 16)).T"),
    ],
)
def test_a_refactoring_is_rounding(before, tmp_path, edits):
    difference = Comparison(before, saved(tmp_path, "after", edited(*edits))).difference()
    assert difference.verdict == "rounding" and 0 < difference.size < 1e-6


SMALL = "import jax, jax.numpy as jnp, numpy as np\nargs = (np.linspace(-2, 3, 256, dtype='f').reshape(4, 64),)\n"


@pytest.mark.parametrize(
    ("function", "old", "new"),
    [
        ("x * jax.random.bernoulli(jax.random.key(0), 0.8, x.shape)", "key(0)", "key(1)"),
        ("jnp.where(x > 0, -1e9, x * 0.5) / 0.7", "0.5", "0.501"),
        ("dict(mean=x + 1, var=x * 2)", "var", "std"),
        ("jax.nn.leaky_relu(jnp.tanh(x.astype(jnp.bfloat16) + 1), 0.02)", "0.02", "0.01"),
    ],
    ids=["random key", "masked logits", "result's key", "within the noise"],
)
def test_nothing_hides_a_difference(tmp_path, function, old, new):
    first = saved(tmp_path, "a", f"{SMALL}function = lambda x: {function}")
    second = saved(tmp_path, "b", f"{SMALL}function = lambda x: {function.replace(old, new)}")
    assert Comparison(first, second).difference().verdict == "differs"


def test_a_slip_that_rounds_away_is_still_named(tmp_path):
    text = f"{SMALL}function = lambda x: jnp.sqrt(x * x + 1 + 1e-6).astype(jnp.bfloat16)"
    difference = Comparison(saved(tmp_path, "a", text), saved(tmp_path, "b", text.replace("1e-6", "1e-7"))).difference()
    assert difference.verdict == "same" and "part at b.py:3" in difference.notes[0]


def test_a_side_effect_is_not_blamed_on_the_compiler(tmp_path):
    text = f"{SMALL}calls = []\nfunction = lambda x: (calls.append(1), x * len(calls))[1]"
    difference = Comparison(saved(tmp_path, "a", text), saved(tmp_path, "b", text, way="eager")).difference()
    assert "side effect" in difference.summary and [side.verdict for side in difference.sides] == ["pass", "pass"]


def test_other_arguments_are_named(before, tmp_path):
    difference = Comparison(before, saved(tmp_path, "after", edited('32") / 4', '32") / 5'))).difference()
    assert difference.verdict == "differs" and any("leaf 0 of `args`" in note for note in difference.notes)


def test_one_program_gets_the_first_sides_arguments(before, tmp_path):
    eager = saved(tmp_path, "before", edited("default_rng(0)", "default_rng(1)"), before, way="eager")
    assert Comparison(before, eager).difference().verdict in ("same", "rounding")


def test_jit_and_eager_differ_by_excess_precision_in_bfloat16(tmp_path):
    text = edited('"float32"', "jnp.bfloat16", ") / 4", ")")
    difference = Comparison(saved(tmp_path, "a", text), saved(tmp_path, "b", text, way="eager")).difference()
    assert difference.verdict == "rounding" and "keep float32 between operations" in difference.notes[0]


def test_what_has_no_bound_is_not_called_rounding(tmp_path):
    text = edited("x = x @ w", "x = jax.pure_callback(lambda x: x * np.float32(FACTOR), x, x)")
    first, *others = (
        saved(tmp_path, f"by{index}", text.replace("FACTOR", factor).replace("/ 3", scale))
        for index, (factor, scale) in enumerate(
            [("1", "/ 3"), ("-1", "/ 3"), ("1.01 ** np.arange(16)", "/ 3"), ("1", "")]
        )
    )
    assert [Comparison(first, other).difference().verdict for other in others] == ["differs", None, "differs"]


def test_a_side_that_loses_its_digits_differs(tmp_path):
    text = "import numpy as np\nargs = (np.float32(1e4 + np.arange(9) / 9),)\nfunction = lambda x: "
    sides = saved(tmp_path, "a", text + "x.var()"), saved(tmp_path, "b", text + "(x * x).mean() - x.mean() ** 2")
    difference = Comparison(*sides).difference()
    assert (difference.verdict, difference.place, difference.closer) == ("differs", "b.py:3", "a.py")


@pytest.mark.parametrize(
    ("edits", "place"),
    [
        ((), None),
        (("mean(-1,", "mean((0, -1),"), "alone.py:7"),
        ((" / 3", " / len(x)"), "alone.py:3"),
        (("tanh(x) + x", "tanh(x), (x - x.mean(0)).squeeze()"), "alone.py:8"),
    ],
    ids=["independent", "neighbours", "size", "squeezed"],
)
def test_an_example_is_compared_with_itself_alone(tmp_path, edits, place):
    batch = (BatchAxis(1),)
    together = saved(tmp_path, "together", edited(*edits), batch=batch)
    alone = saved(tmp_path, "alone", edited(*edits), batch=batch, way="each example alone")
    difference = Comparison(together, alone).difference()
    assert (difference.verdict == "differs", difference.place) == (bool(place), place)


@pytest.mark.parametrize(
    ("batch", "words"), [((2, 0), "no array there"), ((1, 3), "no axis 3"), ((0, 0), "does not take a batch of one")]
)
def test_a_bad_batch_axis_is_refused(tmp_path, batch, words):
    with pytest.raises(InputError, match=words):
        saved(tmp_path, "model", MODEL, batch=(BatchAxis(*batch),))


@pytest.mark.parametrize(
    "arguments",
    [
        ["m.py", "--against", "lazily"],
        ["m.py", "--against", "eager", "--against", "unsharded"],
        ["m.py", "--batch", "x"],
        ["m.py", "weights.npz"],
        ["m.py", "--save", "weights.npz"],
        ["m.py", "--save", "run.json"],
        ["m.py", "missing.py"],
    ],
)
def test_bad_usage_exits_2(folder, arguments):
    (folder / "m.py").write_text(MODEL)
    np.savez("weights.npz", w=np.ones(3))
    assert main(["diff", *arguments]) == 2
    assert np.load("weights.npz")["w"].shape == (3,)


def test_a_saved_run_is_compared_later_and_plotted(folder, before):
    (folder / "after.py").write_text(edited("x @ w", "x @ w.T"))
    assert main(["diff", "after.py", "--save", "after.npz"]) == 0
    status, result = diffed(before.path, "after.npz")
    assert (status, result["verdict"], result["place"]) == (1, "differs", "after.py:6")
    assert main(["report", "--out", "page.html"]) == 0
    assert "before.py against after.py" in (folder / "page.html").read_text()


def test_a_wrong_side_is_a_finding(folder):
    (folder / "m.py").write_text(MODEL + WRONG_UNDER_JIT)
    status, result = diffed("m.py")
    assert (status, result["verdict"], result["place"], result["closer"]) == (1, "differs", "m.py:8", "eager")
    assert [side["verdict"] for side in result["sides"]] == ["wrong", "pass"] and len(result["findings"]) == 1


def test_a_sharded_function_is_compared_with_itself_on_one_device(folder):
    split = 'jax.NamedSharding(jax.make_mesh((4,), "i", (jax.sharding.AxisType.Auto,)), jax.P("i"))'
    (folder / "m.py").write_text(f"{MODEL}args = jax.device_put(args[0], {split}), args[1]\n")
    status, result = diffed("m.py", "--against", "unsharded")
    assert (status, result["verdict"]) == (0, "rounding") and "nothing in it is sharded" not in str(result["notes"])


def test_a_program_that_only_differs_between_releases_is_bisected(folder, monkeypatch):
    def python_for(release, backend):
        (script := folder / release).write_text(f'#!/bin/sh\nRELEASE={release} exec {sys.executable} "$@"\n')
        script.chmod(0o755)
        return str(script)

    monkeypatch.setattr(environments, "python_for", python_for)
    release = "\nimport os\njax.__version__ = os.environ['RELEASE']"
    (folder / "m.py").write_text(MODEL + release + SINE_FOR_TANH.format("jax.__version__ > '0.7.0'"))
    status, result = diffed("m.py", "--jax", "0.8.0", "--against", "jax=0.7.0")
    assert (status, result["verdict"], result["place"]) == (1, "differs", "m.py:8")
    (finding,) = Database(".opsuite").findings()
    assert main(["bisect", finding.id, "--target", "m.py", "--releases", "0.7.0,0.7.1", "--json", "out.json"]) == 0
    assert json.loads((folder / "out.json").read_text())["first_bad"] == "0.7.1"


def test_from_python(folder):
    x = np.linspace(-3, 3, 50, dtype="float32")
    with pytest.raises(opsuite.Differs) as raised:
        opsuite.diff(jax.nn.silu, x, against=lambda x: x * jnp.tanh(x))
    assert raised.value.difference.place.startswith("test_diff.py:")
