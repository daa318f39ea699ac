"""rocBLAS's test YAML and its profile log."""

import collections
import itertools
import random
import re
from pathlib import Path

import pytest
import yaml
from format_tools import read_file

from opsuite.cases.case import Case
from opsuite.errors import InputError
from opsuite.formats.amd.rocblas import suites
from opsuite.formats.amd.rocblas.loader import Source, flow_mapping
from opsuite.formats.amd.rocblas.records import records
from opsuite.formats.base import Note, ReadOptions
from opsuite.ops.gemm.geometry import Gemm
from opsuite.ops.gemm.storage import Matrix

SAMPLES = Path(__file__).parent / "samples"
UPSTREAM = Path(__file__).parents[2] / "shared" / "data"
SGEMM = "rocblas_function: rocblas_sgemm, transA: N, transB: N"


@pytest.fixture
def write(tmp_path):
    def write(text, name="tests.yaml"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def read(path, *tiers):
    return read_file(path, tiers=tiers, format="rocblas-yaml")


@pytest.mark.skipif(not UPSTREAM.is_dir(), reason="needs rocBLAS's own files")
@pytest.mark.parametrize(
    ("name", "expanded", "distinct"),
    [
        ("rocblas_yaml/2021/gemm_strided_batched_gtest.yaml", 28616, 26049),
        ("rocblas_yaml/2024/gemm_batched_gtest.yaml", 101329, 101329),
        ("rocblas_yaml/2024/rocblas_smoke.yaml", 1780, 1780),
        ("rocblas_yaml/2024/gemm_problems.yaml", 624, 624),
        ("rocblas_bench/sgemm_onnx_bert.profile.yaml", 144, 132),
        ("rocblas_bench/hgemm_transformer.head.profile.yaml", 12, 12),
    ],
)
def test_counts_are_those_of_upstream(name, expanded, distinct):
    repeated = collections.Counter(record.repeated for record in records(UPSTREAM / name))
    assert (repeated.total(), repeated[False]) == (expanded, distinct)


def test_every_record_is_a_case_or_counted_once():
    cases, notes = read(SAMPLES / "rocblas_tests.yaml")
    counts = collections.Counter()
    for note in notes:
        counts[re.search("no kernel|repeats|known-bug|_bad_arg|axpy", note.name + note.reason)[0]] += note.count
    assert counts == {"no kernel": 8, "repeats": 12, "known-bug": 3, "_bad_arg": 1, "axpy": 6}
    assert len(cases) == 8 + 3


def test_cases_have_upstream_order_names_and_meaning():
    cases, _ = read(SAMPLES / "rocblas_tests.yaml", "quick")
    assert [case.label.removeprefix("_/gemm.blas3_tensile/quick_small_f32_r_") for case in cases[:5]] == [
        "NN_3_4_5_n0p5_3_5_0_3",
        "NT_3_4_5_n0p5_3_4_0_3",
        "NN_3_4_5_nan_3_5_0_3",
        "NT_3_4_5_nan_3_4_0_3",
        "NN_5_2_3_n0p5_7_6_0_8",
    ]
    padded = {"a": Matrix(slack=2), "b": Matrix(trans="T", slack=4), "c": Matrix(slack=3)}
    assert cases[-1] == Case(Gemm(m=5, n=2, k=3, alpha=0, **padded))


def test_known_bugs_run_only_when_asked_for():
    cases, _ = read(SAMPLES / "rocblas_tests.yaml", "known-bug")
    assert {(case.geometry.m, case.dtype, case.result_dtype) for case in cases} == {(5, "float16", "float32")}
    assert [case.context.mistake for case in cases] == ["negative_batch_count", None, None]
    with pytest.raises(InputError, match="unknown tier 'fast'"):
        read(SAMPLES / "rocblas_tests.yaml", "fast")


def test_threads_devices_and_scan(write):
    sizes = "{ scan: [2..4..2], M: [-999], N: 1, K: [[-999]] }"
    cases, _ = read(write(f"Tests: [{{ {SGEMM}, M: 9..99, matrix_size: {sizes}, threads: 3, devices: 2 }}]"))
    assert [case.geometry for case in cases] == [Gemm(m=2, k=2), Gemm(m=4, k=4)]
    assert {(case.context.threads, case.context.every_device) for case in cases} == {(3, True)}


def test_a_profile_log_needs_no_template_and_survives_a_bad_line(write):
    types = "a_type: i8_r, b_type: i8_r, c_type: i32_r, d_type: i32_r, compute_type: i32_r"
    path = write(
        "- { rocblas_function: rocblas_zgemm_64, transA: 'C', transB: 'N', M: 2, N: 3, K: 4, call_count: 7 }\n"
        "- { rocblas_function: rocblas_zgemm, transA: 'C', transB: 'N', M: 2, N: 3, K: 4, call_count: 1 }\n"
        f"- {{ {SGEMM}, M: 2.5 }}\n"
        f"- {{ rocblas_function: rocblas_gemm_ex, transA: N, transB: N, M: 1, N: 1, K: 1, ldd: 3, {types} }}\n"
    )
    cases, (scalars, repeat, warning, _) = read_file(path, tiers=("quick",))
    assert cases == [
        Case(Gemm(m=2, n=3, k=4, a=Matrix(trans="C")), "complex128"),
        Case(Gemm(form="ex", d=Matrix(slack=2)), "int8", "int32"),
    ]
    assert "repeats" in repeat.reason and "lacks alpha or beta" in scalars.reason
    assert warning == Note("warning", "M must be a 64-bit integer, not 2.5", f"{path}:3")


def test_a_profile_log_may_lie_among_other_output(write):
    path = write(f"Loading: 100%\n[rank 0] - {{ {SGEMM}, M: 1, N: 1, K: 1, alpha: 1, beta: 0 }}\n- {{ {SGEMM}")
    cases, notes = read_file(path)
    assert cases == [Case(Gemm())]
    assert [(note.kind, note.where) for note in notes] == [("warning", f"{path}:3"), ("passed over", f"{path}:1")]


def test_a_colon_without_its_space_is_named(write):
    _, (note,) = read(write(f"Tests:\n- {{ {SGEMM}, matrix_size: [{{ M:64 }}] }}"))
    assert note.kind == "warning" and "'M:64' sets nothing" in note.reason


def test_includes_are_found_in_a_checkout_and_keep_their_own_lines(write):
    write("Defaults: { M: 1, N: 2, K: 3 }\n\nTests:", "clients/include/template.yaml")
    path = write(f"# a test\ninclude: template.yaml\n- {{ {SGEMM} }}\n- {{ M: x }}\n", "clients/gtest/a.yaml")
    cases, (warning,) = read(path)
    assert cases == [Case(Gemm(n=2, k=3))] and warning.where == f"{path}:4"
    write("\nTests: *absent\n", "clients/include/template.yaml")
    with pytest.raises(InputError, match=r"template\.yaml:2: not valid YAML: no complete anchor &absent"):
        read(path)


def laughs(levels, width):
    lines = [f"a{level + 1}: &a{level + 1} [{', '.join([f'*a{level}'] * width)}]" for level in range(levels)]
    return "\n".join(["a0: &a0 [1]", *lines, f"Tests: [{{ {SGEMM}, M: *a{levels} }}]"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("include: tests.yaml", "tests.yaml:1: include cycle"),
        ("\ninclude: absent.yaml", "tests.yaml:2: cannot find the include 'absent.yaml'"),
        ("Tests: !!python/object/apply:os.getcwd []", "tag .* is not allowed"),
        ("Tests: &self [*self]", "no complete anchor"),
        ("Tests: " + "[" * 99, "nested deeper"),
        ("Tests:\n\t- a", "tests.yaml:2: not valid YAML"),
        ("Tests: 3", "`Tests` must be a list"),
        (laughs(12, 9), "aliases stand for more"),
        (laughs(6, 12), "expands past the limit"),
        (laughs(2000, 1), "nest deeper"),
        ("Tests: [{ M: 1..9999, N: 1..9999 }]", "tests.yaml:1: .* past the limit of 2,000,000"),
        ("Tests: [{ M: 1..999999999999, N: [] }]", "past the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_come_before_any_case(write, text, cause):
    with pytest.raises(InputError, match=cause):
        next(suites.read(write(text), ReadOptions()))


def test_includes_that_double_are_refused(write):
    for level in range(30):
        write(f"include: {level + 1}.yaml\n" * 2, f"{level}.yaml")
    with pytest.raises(InputError, match="limit of 200 includes"):
        read(write("", "30.yaml").with_name("0.yaml"))


@pytest.mark.older_jax
def test_the_loader_agrees_with_pyyaml(write):
    rng = random.Random(0)
    made = [None, True, 0, -7, 2.5, float("inf"), "N", "no", "1e3", "1..5", "", "a: b", "0x1f", "'"]
    for _ in range(150):
        items = rng.choices(made[-30:] + made[:14], k=rng.randrange(4))
        made.append(rng.choice([items, {f"key{index}": item for index, item in enumerate(items)}]))
        text = yaml.safe_dump_all([made[-3:], made[-1]], default_flow_style=rng.choice([True, False, None]))
        assert Source(write(text)).documents() == [made[-3:], made[-1]]
    text = (SAMPLES / "rocblas_shared.yaml").read_text()
    assert Source(write(text)).documents() == [yaml.safe_load(text)]


def test_a_log_is_loaded_as_pyyaml_loads_it():
    rng = random.Random(0)
    values = ["64", "-1", "010", "1.0", ".NaN_", "1e3", "N", "no", "'N'", '"f16_r"', "''", "'a, b'", "[1, 2]", "1..3"]
    lines = (", ".join(f"{key}: {rng.choice(values)}" for key in ("rocblas_function", "M", "a")) for _ in range(200))
    for line in lines:
        assert flow_mapping(line) == yaml.safe_load(f"{{ {line} }}")


def test_random_tests_expand_to_their_products_and_are_counted_exactly(write, monkeypatch):
    rng = random.Random(0)
    for _ in range(60):
        own, *overrides = (
            {name: rng.sample(range(1, 9), rng.randint(1, 3)) for name in rng.sample("MNK", rng.randint(0, 3))}
            for _ in range(rng.randint(2, 5))
        )
        expected = [
            sizes
            for override in overrides
            for sizes in itertools.product(*((own | override).get(name, [128]) for name in "KMN"))
        ]
        path = write(yaml.safe_dump({"Tests": [{"function": "gemm", "matrix_size": overrides, **own}]}))
        monkeypatch.setattr("opsuite.formats.amd.rocblas.records.MAX_RECORDS", len(expected))
        assert [tuple(record.values[name] for name in "KMN") for record in records(path)] == expected
        monkeypatch.setattr("opsuite.formats.amd.rocblas.records.MAX_RECORDS", len(expected) - 1)
        with pytest.raises(InputError, match="past the limit"):
            next(records(path))


def test_mangled_text_raises_only_our_error(write):
    shared, tests = ((SAMPLES / f"rocblas_{name}.yaml").read_text() for name in ("shared", "tests"))
    words = re.findall(r"[\w*&.]+|\W", tests.replace("include: rocblas_shared.yaml", shared))
    places = [index for index, word in enumerate(words) if not word.isspace()]
    rng, outcomes = random.Random(0), collections.Counter()
    for _ in range(500):
        mangled = list(words)
        for place in rng.sample(places, rng.randint(1, 2)):
            mangled[place] = rng.choice(["", "[]", "{}", "{a: [1]}", "~", "-1", ".inf", "9" * 30, rng.choice(words)])
        try:
            read(write("".join(mangled)))
            outcomes["read"] += 1
        except InputError:
            outcomes["refused"] += 1
    assert min(outcomes["read"], outcomes["refused"]) > 50
