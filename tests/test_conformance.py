"""The conformance set, its scorecard, expected failures, assumptions, and the catalogue on any backend."""

import collections
import hashlib
import json
import re
from xml.etree import ElementTree

import hypothesis
import numpy as np
import pytest
from core_tools import drawn, matmul, write_cases, write_target
from hypothesis import strategies as st

import opsuite
from opsuite import InputError
from opsuite.cases.condition import Condition
from opsuite.cli.main import main
from opsuite.datasets import conformance
from opsuite.expected.proposals import proposed
from opsuite.expected.scoring import scorecard
from opsuite.expected.xfail import ExpectedFailures, Preamble, Rule
from opsuite.ops import BUILT_IN, OPERATORS
from opsuite.ops.base import CONTEXTS
from opsuite.oracle.compare import compare
from opsuite.oracle.fills import Fills
from opsuite.program.dtypes import DTYPES
from opsuite.program.promises import Device
from opsuite.program.step import KINDS
from opsuite.report import scorecards
from opsuite.results.outcome import Outcome
from opsuite.testing import checkers

RELEASED = {"first-light-1": "d533287e47e70964", "full-1": "220fcfdc92f7651c"}
RELEASED |= {"first-light-2": "f460f2330e152697", "full-2": "192570927cb6d4c2"}
DOTS = "DOMAIN = {'ops': ['dot']}"
PASS, WRONG = Outcome("pass"), Outcome("wrong", "1 of 1 elements wrong", "wrong values")


def test_a_version_of_the_set_never_changes():
    files = {path.name.partition(".")[0]: path.read_bytes() for path in conformance.FOLDER.iterdir()}
    assert {name: hashlib.sha256(data).hexdigest()[:16] for name, data in files.items()} == RELEASED
    assert [len(conformance.profile(f"{name}@1")[1]) for name in ("first-light", "default", "full")] == [
        150,
        1400,
        4200,
    ]


def test_the_default_profile_has_every_corner_step_dtype_and_context():
    cases = list(conformance.profile("default")[1])
    reached = collections.defaultdict(set)
    for case in cases:
        reached[case.op] |= {*case.features, *case.plan.dtypes}
    for op in set(BUILT_IN) - {"accuracy"}:  # `opsuite accuracy` scores the functions.
        assert {*OPERATORS[op].corners, *OPERATORS[op].contexts} - reached[op] == set(), op
    steps = {f"has_{name}" for name, kind in KINDS.items() if kind.weight}
    assert {*steps, *DTYPES, *CONTEXTS} - set().union(*reached.values()) == set()
    assert len({case.id_without("seed") for case in cases}) == len(cases)
    assert {(case.dtype, case.kinds) for case in conformance.profile("first-light")[1] if case.op != "graph"} == {
        ("float32", ())
    }


def test_from_first_failures_to_a_green_run_and_back(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    body = "if len(dimension_numbers[1][0]) > 1 and not os.path.exists('fixed'): return y + 1"
    run = ["conform", "--profile", "first-light", "--target", write_target(tmp_path, body, top=DOTS), "--workers", "1"]
    assert main([*run, "--write-xfail", "x.toml", "--json", "j", "--junit", "j.xml", "--markdown", "s.md"]) == 1
    result, text = json.loads((tmp_path / "j").read_text()), (tmp_path / "x.toml").read_text()
    total = result["scorecard"]["total"]
    assert list(result["scorecard"]["operators"]) == ["dot"] and total["wrong"] == result["verdicts"]["wrong"] > 0
    assert text.count("[[xfail]]") == 1 and "several_batch_axes = true" in text
    suite = ElementTree.parse("j.xml").getroot()
    assert (int(suite.get("tests")), int(suite.get("failures"))) == (result["cases"], total["wrong"])
    assert f"{total['pass']} of {result['cases']} cases pass" in (tmp_path / "s.md").read_text()

    (tmp_path / "x.toml").write_text(text := text + "# Ours.\n")
    assert main([*run, "--write-xfail", "x.toml"]) == 0 and (tmp_path / "x.toml").read_text() == text
    assert main(["report"]) == 0
    page = (tmp_path / "opsuite-report.html").read_text()
    assert page.index('id="conformance"') < page.index('id="findings"')

    (tmp_path / "fixed").touch()
    capsys.readouterr()
    assert main([*run, "--xfail", "x.toml"]) == 0
    output = capsys.readouterr().out
    assert "x.toml:5: this rule no longer matches a failure" in output and "Raise it" in output
    assert "compares with no other score" in output


def test_a_pass_that_becomes_a_refusal_fails_the_run_and_a_part_calls_no_rule_stale(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    target = write_target(tmp_path, "if k > 1: raise KeyError('later')", top=DOTS)
    (tmp_path / "x.toml").write_text(
        'refusals = ["later"]\nmin_passes = { "first-light@1" = 21 }\n' + RULE.replace("min = 5", "max = 1")
    )
    run = ["conform", "--profile", "first-light", "--target", target, "--workers", "1", "--xfail", "x.toml"]
    assert main([*run, "--junit", "j.xml"]) == 1 and "0 failures that nothing expects" in capsys.readouterr().out
    assert '<failure type="min_passes"' in (tmp_path / "j.xml").read_text()
    assert main([*run, "--shard", "0/2"]) == 0 and "no longer" not in capsys.readouterr().out
    assert main([*run, "--json", "x.toml"]) == 2


@pytest.mark.older_jax
def test_rules_are_not_added_where_they_would_spoil_the_file():
    rule = Rule(where=Condition({"dtype": ["u8", "bf16"]}), verdict="wrong", reason="r")
    assert rule.where.needs == {"dtype": ["uint8", "bfloat16"]}
    with pytest.raises(InputError, match="can be added only"):
        ExpectedFailures.parse("x", "xfail = []").with_rules("x", [rule], Preamble())
    preamble = Preamble(("strict",), ("\\d",), {"default@1": 7})
    assert ExpectedFailures.parse("x", ExpectedFailures().with_rules("x", [rule], preamble)).preamble == preamble


RULE = '[[xfail]]\nwhere = { k = { min = 5 } }\nverdict = "wrong"\nreason = "ticket 7"\n'


def test_run_and_check_take_the_same_file_and_it_excuses_only_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.toml").write_text(RULE)
    target = write_target(tmp_path, "if k == 9: raise KeyError\nif k > 3: return y + 1")
    options = ["--target", target, "--xfail", "x.toml", "--shrink-time", "0", "--workers", "1"]
    assert main(["run", write_cases(tmp_path / "c.jsonl", matmul(1, 5, 1)), *options]) == 0
    check = lambda k: opsuite.check(matmul(1, k, 1), target=target, xfail="x.toml", shrink_time=0, in_process=True)
    check(6)
    for k in (4, 9):
        with pytest.raises(opsuite.Fault):
            check(k)
    checkers.close()


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("k = {", "K = {", "x.toml:6: there is no feature 'K'; did you mean 'k'"),
        ('"wrong"', '"bad"', "x.toml:6: verdict must be one of"),
        ('reason = "ticket 7"', "", "x.toml:6: the rule lacks the field 'reason'"),
        ("verdict", "verdikt", "x.toml:6: the rule has no field 'verdikt'"),
        ("k = { min = 5 }", 'op = "convolution"', "x.toml:6: op='convolution' must be one of"),
        ("min = 5", "min = 5, max = 4", "x.toml:6: k has a min above its max"),
        ("k = { min = 5 }", "", "x.toml:6: `where` must name a feature"),
        ("k = {", 'op = "conv", k = {', "x.toml:6: k is no feature of conv"),
        ("k = { min = 5 }", 'precision = "higest"', "x.toml:6: precision='higest' must be one of"),
        ("k = { min = 5 }", 'mistake = ["zero_strides"]', "x.toml:6: mistake='zero_strides' must be one of"),
        ("{ min = 5 }", "{}", "x.toml:6: k lists no value"),
        ("} }", "}", "x.toml:7: "),
        ("[[xfail]]", "[[xfails]]", "x.toml:6: there is no 'xfails'"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(tmp_path, old, new, error):
    (tmp_path / "x.toml").write_text(f"{RULE}\n{RULE.replace(old, new)}", encoding="utf-8-sig", newline="\r\n")
    with pytest.raises(InputError, match=re.escape(error)):
        ExpectedFailures.read(str(tmp_path / "x.toml"))


@pytest.mark.parametrize(
    ("floors", "error"),
    [
        (
            'min_passes = { "first-light" = 9 }',
            "no profile version 'first-light'; choose from first-light@1, default@1",
        ),
        ('[min_passes]\n"default@9" = 9', "no profile version 'default@9'"),
        ('min_passes."first-light@1" = 151', "151 must be from 0 to the 150 cases"),
    ],
)
def test_a_floor_that_no_run_would_enforce_is_refused(floors, error):
    with pytest.raises(InputError, match=f"x.toml:2: min_passes: .*{error}"):
        ExpectedFailures.parse("x.toml", f"# min_passes = 3\n{floors}")


def test_a_floor_may_be_that_of_a_run_that_only_lowers():
    text = 'min_passes = { "full@1 (lowered only)" = 9 }\n'
    assert ExpectedFailures.parse("x.toml", text).preamble.min_passes == {"full@1 (lowered only)": 9}


def test_every_value_that_a_feature_has_may_be_asked_for():
    names = {item for case in [*CASES, *drawn(300, contexts=["doors"])] for item in case.features.items()}
    for case in drawn(400, contexts=[]):
        operands = [spec.name for spec in case.geometry.operands(case.options)]
        names |= {("mistake", name) for name in case.geometry.mistakes(operands, case.options)}
    for name, value in names:
        assert opsuite.Domain(where={name: value}).where == {name: value}


@pytest.mark.parametrize(
    "fields", [{"where": {"op": "dots"}}, {"where": {"padding": "same"}}, {"where": {"k": []}}, {"devices": "2"}]
)
def test_a_domain_that_asks_for_what_no_case_has_is_refused(fields):
    with pytest.raises(InputError):
        opsuite.Domain(**fields)


def test_a_domain_takes_short_names_of_dtypes_everywhere():
    assert not opsuite.Domain(where={"result_dtype": "f32"}).excludes(matmul(1, 1, 1))


@hypothesis.settings(suppress_health_check=list(hypothesis.HealthCheck))
@hypothesis.example("\x1b[0m\x7f", '"\n')
@hypothesis.given(st.text(min_size=1).filter(str.strip), st.text())
def test_any_words_survive_being_written_as_a_rule(tmp_path, reason, symptom):
    where = Condition({"dtype": ["int8", "uint8"], "size.k": {"min": 3}, "grad": False})
    rule = Rule(where=where, verdict="error", symptom=symptom, reason=reason)
    (tmp_path / "x.toml").write_text(rule.to_toml(), encoding="utf-8")
    assert ExpectedFailures.read(str(tmp_path / "x.toml")).rules == [(1, rule)]


CASES = drawn(400)


@pytest.mark.parametrize(
    "needs",
    [{"op": "conv", "dtype_family": "integer", "mixed_result": True}, {"op": "dot", "grad": True}, {"k": {"min": 20}}],
)
@pytest.mark.parametrize("failure", [WRONG, Outcome("error", "exit status 1", "exit status N", specific=True)])
def test_proposed_rules_are_few_and_excuse_no_pass(needs, failure):
    verdicts = {case: failure if Condition(needs).holds(case.features) else PASS for case in CASES}
    rules = proposed(verdicts, {case for case in CASES if verdicts[case].failed})
    assert 0 < len(rules) <= 2
    assert all(any(rule.matches(case, failure) for rule in rules) == verdicts[case].failed for case in CASES)


def test_the_scorecard_keeps_verdicts_apart_and_names_what_is_missing():
    def verdict(case):
        if "complex64" in case.plan.dtypes or "sharding" in case.kinds:
            return Outcome("unsupported", "no <such> thing\x1b")
        return {"int8": WRONG, "bool": Outcome("hang"), "uint8": Outcome("skipped")}.get(case.dtype, PASS)

    verdicts = {case: verdict(case) for case in CASES}
    card, counts = (
        scorecard("mine@1", len(CASES) + 1, verdicts),
        collections.Counter(x.verdict for x in verdicts.values()),
    )
    assert card.total.counts == tuple(
        counts[name] for name in ("pass", "wrong", "error", "hang", "unsupported", "skipped")
    )
    assert [each.feature for each in card.missing][:1] == ["sharding"]
    assert {each.feature for each in card.missing} == {"sharding", "complex64", "uint8"}
    assert sum(each.cases for each in card.missing) == counts["unsupported"] + counts["skipped"]
    assert "compares with no other score" in scorecards.headline(card)
    assert len(ElementTree.fromstring(scorecards.as_junit(card, verdicts, {}, "")).findall(".//testcase")) == len(CASES)


def _saturated(a, b):
    return np.clip(a.astype(int) @ b.astype(int), -128, 127).astype("int8")


def _through(dtype, result="float32"):
    narrow = lambda x: x.astype(DTYPES[dtype].numpy).astype("float32")
    return lambda a, b: (narrow(a) @ narrow(b)).astype(result)


def _summed_in_bfloat16(result):
    def dot(a, b):
        terms = a[:, :, None].astype("f4") * b.astype("f4")
        total = np.zeros(terms[:, 0].shape, a.dtype)
        for term in terms.swapaxes(0, 1):
            total = (total + term).astype(a.dtype)
        return total.astype(DTYPES[result].numpy)

    return dot


@pytest.mark.parametrize(
    ("case", "backend", "lax", "strict"),
    [
        (matmul(4, 9, 4, "int8"), _saturated, "integers=unspecified", "integers=wrap"),
        (matmul(4, 9, 4), _through("bfloat16"), "precision=bfloat16", "strict"),
        (matmul(4, 9, 4), _through("float16"), "precision=tf32", "precision=float32"),
        (
            matmul(4, 300, 4, "bf16", "f32"),
            _summed_in_bfloat16("float32"),
            "accumulator=operands",
            "accumulator=result",
        ),
        (matmul(4, 300, 4, "bf16"), _summed_in_bfloat16("bfloat16"), "accumulator=result", "accumulator=float32"),
    ],
)
def test_an_assumption_switches_what_passes(case, backend, lax, strict):
    def passes(word):
        fills = Fills.of(case, Device("plugin", assume=(word,)))
        with np.errstate(all="ignore"):
            return all(compare(fills, fill, backend(*fill.arrays.values())).verdict == "pass" for fill in fills)

    assert passes(lax) and not passes(strict)


@pytest.mark.parametrize(
    "arguments", [["--assume", "integers=clamp"], ["--assume", "lax"], ["--profile", "default@99"]]
)
def test_a_bad_name_is_refused_before_any_work(arguments, capsys):
    assert main(["conform", *arguments]) == 2 and arguments[1].rpartition("=")[2] in capsys.readouterr().err


def test_the_catalogue_runs_on_a_target_and_its_names_work_anywhere(tmp_path, capsys):
    names = ["gpu-int8-dot-doubled", "gpu-double-result-sums-in-float", "nested-dynamic-slice"]
    options = ["--db", str(tmp_path / "db"), "--workers", "1"]
    target = ["--target", write_target(tmp_path, "if y.dtype == 'int32': return 2 * y")]
    assert main(["catalogue", *names, "--workers=1", *target, "--json", str(tmp_path / "j")]) == 3
    assert json.loads((tmp_path / "j").read_text())["entries"] == dict(zip(names, ["has", "lacks", "cannot run"]))
    assert main(["replay", names[0], *options]) == 0
    assert f"{names[0]} absent" in capsys.readouterr().out and not (tmp_path / "db").exists()
    assert main(["catalogue", "nested-dynamic-slices"]) == 2 and "did you mean" in capsys.readouterr().err
