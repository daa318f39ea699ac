"""Kernel files: what they declare, how their cases are drawn and shrunk, and the bounds on their results."""

import dataclasses
import functools
import inspect
import json
import textwrap
import types
from pathlib import Path
from typing import Annotated

import hypothesis
import jax
import jax.numpy as jnp
import pytest
from core_tools import ROOT, drawn
from hypothesis import strategies as st
from judging import Here

from benchmarks import kernel_files
from opsuite import Case, Context, Domain, InputError, Transform, strategies
from opsuite.cases.condition import Condition
from opsuite.cases.context import Neighbour
from opsuite.cases.needs import checked, in_words
from opsuite.cli.main import main
from opsuite.errors import CaseError
from opsuite.ops.kernel.expressions import axes_of, value_of
from opsuite.program.choices import Choices
from opsuite.search.mutation import Mutator
from opsuite.search.shrinking import simpler
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.sketch import Sketch

MATMUL = {"ARGS": {"x": "m k", "w": "k n"}, "reference": lambda x, w: x @ w}


def loaded(**names):
    return Here(**{"kernel": lambda *_, **__: None, **MATMUL, **names})


def case_of(dtype="float32", gradient=None, options=None, **sizes):
    geometry = {"sizes": sizes, "options": options or {}, "gradient": gradient}
    return Case.from_json({"op": "kernel", "dtype": dtype, "geometry": geometry})


def judged(file, case):
    return file.judge(case)


def written(tmp_path, text, name="mine"):
    (path := tmp_path / f"{name}.py").write_text(textwrap.dedent(text))
    return str(path)


@hypothesis.given(st.integers(1, 99), st.integers(1, 99))
def test_an_expression_means_what_python_says(k, tile):
    values = {"k": k, "tile[1]": tile, "in": 3}
    assert [value_of(x, values) for x in axes_of("in, ( k + tile[1] - 1 ) // tile[1]  2 * k")] == [
        3,
        -(-k // tile),
        2 * k,
    ]


@pytest.mark.parametrize("text", ["k/2", "k**9", "1.5", "k//0", "open(k)", "(k", "...", "k" + "+1" * 500 + "+"])
def test_anything_else_in_an_expression_is_refused(text):
    with pytest.raises(CaseError):
        value_of(text, {"k": 4, "open": 1})


DECLARED = loaded(
    ARGS={"x": "m k", "s": {"shape": "m k//4", "dtype": "float8_e8m0fnu"}, "at": {"shape": "g", "partitions": "m"}},
    reference=lambda x, s, at: x,
    OPTIONS={"tiles": [(8, 8), (32, 16)], "mode": [jnp.tanh, jnp.exp]},
    GRADIENTS=["x"],
    DOMAIN={"contexts": ["transforms"], "sizes": {"k": {"multiple": "tiles[1]", "max": 96}, "g": [2, 5]}},
)
WITHIN = DECLARED.subject.domain & Domain(signature=DECLARED.subject.signature)


@hypothesis.given(strategies.cases(WITHIN))
def test_cases_keep_to_the_limits_wherever_triage_takes_them(case):
    assert Case.from_json(json.loads(json.dumps(case.to_json()))) == case
    assert {"sizes", "options"} <= case.to_json()["geometry"].keys() and "derivative" not in case.features
    mutator = Mutator(Sketch(Choices.seeded(case.id), WITHIN, Bounds()))
    varied = filter(None, (mutator.mutated(case, Mutator.WITHIN) for _ in range(8)))
    for other in [case, *simpler(case, WITHIN)[:20], *varied]:
        sizes, options = other.geometry.sizes_, other.geometry.options
        assert sizes["k"] % options["tiles"][1] == 0 and sizes["k"] <= 96 and sizes["g"] in (2, 5)


@hypothesis.settings(max_examples=6)
@hypothesis.given(strategies.cases(WITHIN))
def test_shrinking_ends_at_the_simplest_case(case):
    while plainer := simpler(case, WITHIN):
        case = plainer[0]
    assert case.name == "kernel f32 m=1 k=8 g=2 tiles=(8,8) mode=tanh"


def test_a_size_follows_its_tile_as_that_shrinks():
    signature = loaded(OPTIONS={"tile": [8, 128]}).subject.signature
    geometry = case_of(m=129, k=255, n=256, options={"tile": 128}).geometry.under(signature)
    assert next(geometry.simpler()).describe() == "m=9 k=15 n=16 tile=8"


def test_a_condition_speaks_in_the_kernels_own_names():
    needs = {
        "size.k.above.tile": True,
        "size.m.not_multiple_of.tile": False,
        "size.n": {"min": 3},
        "option.tile": ["8"],
    }
    assert in_words(checked(Condition(needs))) == [
        "`k` is more than `tile`",
        "`tile` divides `m`",
        "`n` is at least 3",
        "`tile` is 8",
    ]


def test_shapes_come_from_annotations():
    jaxtyped = types.SimpleNamespace(dim_str="k n", dtypes=("int8",))

    def reference(x: Annotated[jax.Array, "m k"], w: jaxtyped): ...

    arguments = loaded(ARGS=None, reference=reference).subject.signature.arguments
    assert [(x.name, x.shape, x.dtype) for x in arguments] == [("x", "m k", None), ("w", "k n", "int8")]


FILE = """\
    import jax.numpy as jnp

    def kernel(x, w, *, tile):
        return x @ w

    def reference(x, w):
        y = x @ w
        return y

    ARGS = {"x": "m k", "w": "k n"}
    OPTIONS = {"tile": [8]}
    """


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("w, *, tile", "w", r"mine.py:3: kernel: it cannot be called with \(x, w, tile=...\)"),
        ("reference(x, w)", "reference(x)", r"mine.py:6: reference: it cannot be called with \(x, w\)"),
        ('"k n"', '"k n/2"', "mine.py:10: ARGS: 'n/2' must be made of names"),
        ('"k n"', '{"shape": "k n", "partition": "m"}', "mine.py:10: ARGS: 'w': it has no field 'partition'"),
        ('"k n"', '{"shape": "k n", "dtype": "float33"}', "mine.py:10: ARGS: 'w': .*float33"),
        ("[8]}", "8}", "mine.py:11: OPTIONS: 'tile' must have a list of values"),
        ("[8]}", '[8]}\n    GRADIENTS = ["y"]', "mine.py:12: GRADIENTS: 'y' must be one of x, w"),
        ("[8]}", '[8]}\n    DOMAIN = {"sizes": {"K": 8}}', "mine.py:12: DOMAIN: 'K' must be one of the sizes m, k, n"),
        ("[8]}", '[8]}\n    DOMAIN = {"sizes": {"k": {"min": 9, "max": 8}}}', "mine.py:12: DOMAIN: .* leave no size"),
        ("[8]}", '[8]}\n    DOMAIN = {"dtype": []}', "mine.py:12: DOMAIN: a domain is a dict"),
        (
            "[8]}",
            '[8, 99]}\n    DOMAIN = {"sizes": {"k": {"min": "tile", "max": 64}}}',
            "with tile=99, the limits of k",
        ),
        ("[8]}", '[8]}\n    GRADIENT = ["x"]', "mine.py:12: GRADIENT means nothing here; did you mean GRADIENTS"),
        ("OPTIONS", "OPITONS", "mine.py:11: OPITONS means nothing here; did you mean OPTIONS"),
        ("[8]}", "[8]}\n    domain = {}", "mine.py:12: domain means nothing here; did you mean DOMAIN"),
        ("[8]}", '[8]}\n    DOMAIN = {"ranks": [2]}', "mine.py:12: DOMAIN: ranks means nothing for a kernel"),
        ("[8]}", '[8]}\n    DOMAIN = {"contexts": ["precision"]}', "mine.py:12: DOMAIN: contexts has 'precision'"),
        ("[8]}", '[8]}\n    DOMAIN = {"where": {"size.k.above.til": False}}', "has no feature 'size.k.above.til'"),
        ("[8]}", '[8]}\n    DOMAIN = {"where": {"option.tile": "9"}}', "mine.py:12: DOMAIN: option.tile='9' must be"),
        ("[8]}", '[8]}\n    DOMAIN = {"sizes": {"k": []}}', "mine.py:12: DOMAIN: k lists no value"),
        ("[8]}", '[8]}\n    DOMAIN = {"multiple": 0}', "mine.py:12: DOMAIN: m cannot be a multiple of 0"),
        ("[8]}", '[8]}\n    DOMAIN = {"multiple": 8, "sizes": {"k": [8, 12]}}', "of k rule out its value 12"),
        ("[8]}", "[8]}\n    OPERAND_BITS = 1", "mine.py:12: OPERAND_BITS: 1 must be a number of bits"),
        ("reference(x, w)", "reference(w, x)", "mine.py:6: reference: it takes x and w in another order"),
        ("def reference", "def other", "it has no `reference`"),
        ("y = x @ w", "y = x @ w.T", r"mine.py:7: the reference fails on \(x: f32\[2,3\], w: f32\[3,4\]\): TypeError"),
        ("y = x @ w", "y = None", "mine.py:6: the reference fails on .* it returns no array"),
        ("[8]}", "[8]}\n    def prepare(x, w):\n        return x[9, 9, 9]", "mine.py:13: prepare fails on"),
        ('"k n"', '{"shape": "k n", "min": 0}', "mine.py:10: ARGS: 'w': only lengths have a min"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, monkeypatch, old, new, error):
    monkeypatch.setattr("sys.path", [])
    with pytest.raises(InputError, match=error):
        judged(Here(written(tmp_path, FILE.replace(old, new))), case_of(m=2, k=3, n=4))


def test_a_name_that_the_file_uses_is_no_misspelt_declaration(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [])
    text = FILE + 'gradient = 2\n    DOMAIN = {"multiple": gradient, "where": {"size.k.above.tile": False}}'
    assert judged(Here(written(tmp_path, text)), case_of(m=2, k=2, n=4)).passed


def _asserts(x, w):
    assert len(x) % 8 == 0


def _refuses(x, w):
    raise ValueError("m must be a multiple of 8")


@pytest.mark.parametrize(
    ("kernel", "verdict"),
    [
        (_asserts, "unsupported"),
        (_refuses, "unsupported"),
        (lambda x, w: x + w, "error"),
        (lambda x, w: int("x"), "error"),
        (lambda x, w: jnp.broadcast_to(x, (7, 7)), "error"),
        (lambda x, w: (x @ w).astype("float16"), "wrong"),
    ],
)
def test_only_what_the_kernel_raises_on_purpose_is_a_refusal(kernel, verdict):
    assert judged(loaded(kernel=kernel), case_of(m=2, k=3, n=4)).verdict == verdict


def test_a_case_that_the_kernel_no_longer_takes_is_not_passed():
    file = loaded(kernel=jnp.matmul, DOMAIN={"sizes": {"k": {"multiple": 2}}})
    assert [judged(file, case).verdict for case in (case_of(m=1, k=3, n=1), case_of(m=1, k=2))] == ["unsupported"] * 2
    assert judged(Here(), case_of(m=1)).verdict == "skipped"


@pytest.mark.parametrize("name", kernel_files.files("^[^/]*$"))
def test_a_right_kernel_passes_and_its_mistake_shows_at_the_threshold(name, monkeypatch):
    monkeypatch.setattr("sys.path", [str(kernel_files.FOLDER)])
    path = kernel_files.FOLDER / f"{name}.py"
    file, smallest = Here(str(path)), kernel_files.threshold(path)
    signature = file.subject.signature
    smallest = dataclasses.replace(smallest.under(signature), gradient=[*signature.gradients, None][0])
    right = judged(file, Case(smallest.resized(lambda size: 2 * size + 1), file.subject.domain.dtypes[-1]))
    assert right.verdict == "pass" and 0 < right.bound_used < 1
    monkeypatch.setitem(inspect.unwrap(file.subject.members["kernel"]).__globals__, "PLANTED", True)
    jax.clear_caches()
    assert any(judged(file, Case(smallest, seed=seed)).verdict == "wrong" for seed in range(6))


def test_a_context_of_the_result_is_held_against_what_the_reference_returns():
    file = loaded(kernel=lambda x, w: x @ w, DOMAIN={"contexts": ["neighbours"]})
    case = dataclasses.replace(case_of(m=5, k=3, n=4), context=Context(neighbours=(Neighbour("slice", low=3),)))
    assert not case.plan.has_results and judged(file, case).passed
    case = dataclasses.replace(case_of(m=5, k=3, n=4), context=Context(neighbours=(Neighbour("shortcut"),)))
    assert judged(file, case).verdict == "unsupported"


def test_rounding_is_told_from_dropped_terms():
    def quantised(x, w, kept=None):
        step = jnp.maximum(abs(x).max(), 1e-30) / 127
        return (jnp.round(x / step) * step)[:, :kept] @ w[:kept]

    case, dropping = case_of(m=4, k=40, n=4), functools.partial(quantised, kept=32)
    noise, gross = (judged(loaded(kernel=kernel), case).mismatch for kernel in (quantised, dropping))
    assert (noise.signature, gross.signature) == ("lost precision", "other values") and 6 <= noise.right_bits <= 9
    verdicts = [judged(loaded(kernel=kernel, OPERAND_BITS=8), case).verdict for kernel in (quantised, dropping)]
    assert verdicts == ["pass", "wrong"]


def _straight_through(x):
    return x + jax.lax.stop_gradient(jnp.round(x) - x)


def _softmax(x):
    weights = jnp.exp(x - x.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


@pytest.mark.parametrize(
    ("reference", "right", "wrong"),
    [
        (_straight_through, lambda x: x, jnp.round),
        (jax.nn.relu, lambda x: jnp.maximum(x, 0), jnp.abs),
        (lambda x: jnp.maximum(x, 0), jax.nn.relu, jnp.abs),
        (lambda x: _softmax(jnp.where(jnp.tri(5, dtype=bool), x, -jnp.inf)), None, _softmax),
        (lambda x: {"y": x * x, "top": x.argmax(1)}, None, lambda x: {"y": x, "top": x.argmax(1)}),
    ],
)
def test_gradients_follow_the_references_own_rules_and_are_open_at_a_kink(reference, right, wrong):
    files = (loaded(kernel=kernel, reference=reference, ARGS={"x": "m m"}) for kernel in (right or reference, wrong))
    outcomes = [judged(file, case_of(gradient="x", m=5)) for file in files]
    assert [(each.verdict, each.weak) for each in outcomes] == [("pass", False), ("wrong", False)]


def _attention(q, k, v):
    return jax.nn.softmax(q @ k.T) @ v


def _running_sum(x):
    return jax.lax.scan(lambda total, row: (total + row,) * 2, x[0] * 0, x)[1]


@pytest.mark.parametrize(
    ("dtype", "reference", "right", "wrong"),
    [
        (
            "f32",
            functools.partial(jax.nn.gelu, approximate=False),
            lambda x: x * (1 + jax.lax.erf(x / 2**0.5)) / 2,
            jax.nn.gelu,
        ),
        ("f32", jax.nn.silu, lambda x: x * (0.5 * jnp.tanh(0.5 * x) + 0.5), jax.nn.hard_silu),
        ("bf16", lambda x: _attention(x, x, x), None, lambda x: _attention(2 * x, x, x)),
        ("f32", lambda x: (x * 1.1).argmin(0), None, lambda x: x.argmin(0) * 0),
        ("f32", lambda x: jnp.where(jnp.tri(*x.shape, dtype=bool), x, -jnp.inf), None, lambda x: x),
        ("f32", _running_sum, lambda x: x.cumsum(0), lambda x: x),
    ],
)
def test_a_reference_as_people_write_it_tells_right_from_wrong(dtype, reference, right, wrong):
    files = (
        loaded(kernel=kernel, reference=reference, ARGS={"x": "m d"}, DOMAIN={"dtypes": [dtype]})
        for kernel in (right or reference, wrong)
    )
    case = case_of(dtype, m=210 if reference is _running_sum else 5, d=2)
    assert [judged(file, case).verdict for file in files] == ["pass", "wrong"]


@pytest.mark.parametrize("kernel", [lambda x, w: {"y": x @ w, "more": x}, lambda x, w: {"z": x @ w}])
def test_other_results_than_the_references_are_a_failure(kernel):
    assert judged(loaded(kernel=kernel, reference=lambda x, w: {"y": x @ w}), case_of(m=2, k=3, n=4)).failed


def test_a_size_whose_limit_is_another_size_takes_all_its_values():
    file = loaded(DOMAIN={"sizes": {"k": {"max": "m-1"}}})
    cases = drawn(150, ops=["kernel"], dtypes=["float32"], contexts=[], signature=file.subject.signature)
    pairs = [(case.geometry.sizes_["k"], case.geometry.sizes_["m"]) for case in cases]
    assert all(k < m for k, m in pairs) and sum(1 < k < m - 1 for k, m in pairs) > 20


def test_names_and_objects_of_a_file_cannot_disturb_the_script():
    table = jnp.arange(100.0)
    names = {"ARGS": {"target": "m", "np": "m", "t1": ""}, "OPTIONS": {"act": [abs, jnp.tanh], "word": ["ops.x')"]}}
    file = loaded(
        kernel=lambda a, b, c, act, word: (act(a + b * c) + table[: len(a)],) * len(word[:2]),
        reference=lambda a, b, c: [jnp.tanh(a + b * c) + table[: len(a)]] * 2,
        DOMAIN={"contexts": ["transforms"]},
        **names,
    )
    geometry = case_of(m=3, options={"act": "tanh"}).geometry.under(file.subject.signature)
    assert judged(file, Case(geometry, context=Context(transforms=(Transform("vmap", (0, 2), size=2),)))).passed
    assert judged(file, case_of(m=3)).verdict == "wrong"


def test_a_session_shrinks_sizes_and_options_together_and_replays(tmp_path, capsys):
    wrong = FILE.replace("return x @ w", "return x[:, :tile] @ w[:tile]").replace("[8]", "[8, 64]")
    case = {"op": "kernel", "geometry": {"sizes": {"m": 2, "k": 65, "n": 1}, "options": {"tile": 64}}}
    (tmp_path / "case.jsonl").write_text(json.dumps(case))
    options = ["--target", written(tmp_path, wrong), "--db", str(tmp_path / "db"), "--workers", "1"]
    assert (
        main(["run", str(tmp_path / "case.jsonl"), "--shrink-time", "12", "--json", str(tmp_path / "j"), *options]) == 1
    )
    (finding,) = json.loads((tmp_path / "j").read_text())["findings"]
    geometry = finding["case"]["geometry"]
    assert (geometry["sizes"], geometry["options"]) == ({"m": 1, "k": 9, "n": 1}, {"tile": 8})
    assert "Unverified" not in Path(finding["reproducer"]).read_text()
    assert main(["report", "--db", str(tmp_path / "db"), "--out", str(tmp_path / "page.html")]) == 0
    written(tmp_path, FILE)
    assert main(["replay", *options]) == 0 and "1 fixed" in capsys.readouterr().out
    assert main(["fuzz", "--cases", "3", *options]) == 0 and "of its bound" in capsys.readouterr().out


@pytest.mark.parametrize(("k", "verdict"), [(256, "pass"), (128, "wrong")])
def test_the_example_finds_that_jaxs_tpu_matmul_drops_a_partial_block(k, verdict, monkeypatch):
    monkeypatch.setattr("sys.path", [])
    file = Here(str(ROOT / "examples/kernels/tpu_matmul.py"))
    assert judged(file, case_of(m=8, k=k, n=128, options={"block_k": 256})).verdict == verdict
