"""`opsuite.check`, alone and under `@given`, against targets with planted faults."""

import functools
import json
import os
import subprocess
import sys
import time
import types
import unittest
from pathlib import Path

import hypothesis
import jax.numpy as jnp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opsuite
from opsuite import Case, Domain, Dot, Expand, check
from opsuite.database.finding import Known
from opsuite.database.store import Database
from opsuite.results.outcome import Outcome
from opsuite.strategies import dot_cases
from opsuite.testing import checkers, targets

MATMULS = Domain(dtypes=["float32"], contexts=[], where={"matmul": True})
seeded = settings(derandomize=True, database=None, max_examples=30, deadline=200)


@pytest.fixture(autouse=True)
def db(tmp_path, monkeypatch):
    monkeypatch.setenv("OPSUITE_DB", str(tmp_path / "db"))
    return Database(tmp_path / "db")


def matmul(m, k, n, dtype="float32"):
    return Case(Dot(lhs_free=(m,), contracting=(k,), rhs_free=(n,)), dtype)


def correct(a, b):
    return a @ b


def summing_at_most(terms):
    return lambda a, b: a[:, :terms] @ b[:terms]


def aborts_on_three_rows(a, b):
    return os.abort() if a.shape[0] >= 3 else a @ b


def answering(monkeypatch, answer):
    """Stands in for the worker of the default checker."""
    monkeypatch.setattr(checkers.checker_for(in_process=True).pool, "check", lambda request: answer(request.case))


def test_importing_opsuite_imports_nothing_heavy():
    code = "import opsuite, sys; opsuite.Case; assert not {'jax', 'hypothesis', 'absl'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(opsuite.__file__).parents[1])


@pytest.mark.older_jax
def test_a_closure_is_shrunk_stored_and_shown_and_its_worker_is_reused(db):
    check(matmul(2, 3, 2), target=summing_at_most(3))
    assert checkers.checker_for(summing_at_most(3)).engine.counts.verdicts == {"pass": 1}
    with pytest.raises(opsuite.Fault) as raised:
        check(matmul(3, 6, 2), target=summing_at_most(3))
    (finding,), message = db.findings(), str(raised.value)
    assert raised.value.case == finding.case == matmul(1, 4, 1)
    element = finding.outcome.mismatch.elements[0]
    assert f"[0, 0]: got {element.actual}, expected {element.expected}" in message
    assert matmul(3, 6, 2).name in message and finding.id in message
    with pytest.raises(type(raised.value)):
        eval(message.partition("Again")[2].splitlines()[0].replace("...", "summing_at_most(3)"))
    assert len(db.findings()) == 1


def test_closures_over_other_values_are_other_targets():
    assert targets.pickled(summing_at_most(3)) == targets.pickled(summing_at_most(3))
    assert targets.pickled(summing_at_most(3)) != targets.pickled(summing_at_most(4))


@pytest.mark.parametrize("target", [correct, functools.partial(correct), types.SimpleNamespace(dot_general=correct)])
def test_a_worker_need_not_import_the_test_file(target):
    code = "import pickle, sys; pickle.loads(open(sys.argv[1], 'rb').read())"
    subprocess.run([sys.executable, "-P", "-c", code, targets.pickled(target).name], check=True)


def test_a_target_that_cannot_be_pickled_names_the_way_out():
    stream = (n for n in range(3))
    with pytest.raises(opsuite.InputError, match="in_process=True"):
        check(matmul(1, 1, 1), target=lambda a, b: stream and a @ b)


def test_in_process_runs_the_very_object():
    shapes = []

    class Kernels:
        def dot_general(self, a, b, dimension_numbers):
            shapes.append(a.shape)
            return jnp.matmul(a, b)

    check(matmul(2, 3, 4), target=Kernels(), in_process=True)
    assert shapes == [(2, 3)]


@pytest.mark.parametrize(
    "case, options",
    [
        (Case(Expand(shape=(2,))), {}),
        (matmul(2, 2, 2), {"domain": Domain(multiple=4)}),
        (matmul(9, 9, 9), {"max_elements": 8}),
        (matmul(2, 2, 2), {"dtype": ["bf16", "f16"]}),
    ],
)
def test_a_case_that_is_not_checked_does_not_pass(case, options):
    with pytest.raises(unittest.SkipTest):
        check(case, target=correct, in_process=True, **options)

    @seeded
    @given(st.just(case))
    def test(case):
        check(case, target=correct, in_process=True, **options)

    with pytest.raises(hypothesis.errors.Unsatisfiable):
        test()


def test_a_bug_of_opsuites_own_is_no_fault(monkeypatch, db):
    answering(monkeypatch, lambda case: Outcome("internal", "ZeroDivisionError"))
    with pytest.raises(RuntimeError, match="a bug in opsuite itself.*ZeroDivisionError"):
        check(matmul(1, 1, 1), in_process=True)
    assert not db.findings()


def test_a_failure_that_does_not_come_back_fails_as_flaky(monkeypatch, db):
    outcomes = iter([Outcome("crash", "SIGSEGV", "memory fault")])
    answering(monkeypatch, lambda case: next(outcomes, Outcome("pass")))
    monkeypatch.setattr("opsuite.triage.examination.Examination.reported", lambda *_: None)
    with pytest.raises(opsuite.Fault, match="Flaky"):
        check(matmul(1, 1, 1), in_process=True)
    assert [bool(finding.flaky) for finding in db.findings()] == [True]


@pytest.mark.older_jax
def test_only_the_time_inside_check_is_kept_from_hypothesis(monkeypatch):
    """The clock is a fake: each check takes a minute."""
    skipped, real = [0.0], time.perf_counter
    monkeypatch.setattr(time, "perf_counter", lambda: real() + skipped[0])
    answering(monkeypatch, lambda case: skipped.append(skipped.pop() + 60) or Outcome("pass"))

    def run(own_seconds):
        @settings(seeded, deadline=5000, suppress_health_check=[])
        @given(st.integers(1, 99))
        def test(m):
            check(matmul(m, 1, 1), in_process=True)
            skipped[0] += own_seconds

        test()

    run(0)
    assert skipped[0] >= 600
    with pytest.raises(hypothesis.errors.DeadlineExceeded):
        run(10)


@pytest.mark.older_jax
def test_given_shrinks_one_fault_and_stores_one_finding(db):
    tried = []

    @settings(seeded, suppress_health_check=[hypothesis.HealthCheck.too_slow], deadline=None)
    @given(dot_cases(domain=MATMULS, min_size=1, max_size=9))
    def test(case):
        tried.append(case)
        check(case, target=summing_at_most(2), domain=MATMULS, in_process=True, shrink_time=600)

    with pytest.raises(opsuite.Fault) as raised:
        test()
    (finding,) = db.findings()
    assert raised.value.case == finding.case and finding.case.geometry == matmul(1, 3, 1).geometry
    assert tried[-1].geometry == finding.case.geometry != finding.original.geometry
    assert [sighting.count for sighting in db.sightings(finding)] == [1]


def test_given_runs_nothing_more_once_its_time_is_spent_and_starts_afresh():
    traced = []

    def wrong(a, b):
        traced.append(a.shape)
        return a @ b + (a.shape[0] > 1)

    @settings(seeded, deadline=None)
    @given(m=st.integers(2, 99))
    def test(target, m):
        check(matmul(m, 1, 1), target=target, in_process=True, shrink_time=0)

    with pytest.raises(opsuite.Fault):
        test(wrong)
    assert len(set(traced)) == 1
    test(correct)


def test_a_crash_costs_one_case(db):
    with pytest.raises(opsuite.Fault, match="SIGABRT") as raised:
        check(matmul(4, 1, 1), target=aborts_on_three_rows, shrink_time=0)
    assert type(raised.value).__name__ == "Crash"
    check(matmul(2, 1, 1), target=aborts_on_three_rows, shrink_time=0)
    assert [finding.outcome.verdict for finding in db.findings()] == ["crash"]


def test_a_known_fault_passes_and_says_so_while_a_new_one_goes_to_the_outputs(db, tmp_path, monkeypatch, capsys):
    def two_faults(a, b):
        return a[:, :2] @ b[:2] * (2 if a.shape[0] > 4 else 1)

    monkeypatch.setenv("OPSUITE_SHRINK_TIME", "600")  # A slow machine must also get as far as the condition.
    with pytest.raises(opsuite.Fault):
        check(matmul(1, 3, 1), target=two_faults, in_process=True)
    db.update(db.findings()[0], known=Known("see the tracker"))
    before = sorted(db.folder.rglob("*"))
    monkeypatch.setenv("TEST_UNDECLARED_OUTPUTS_DIR", str(tmp_path / "out"))
    check(matmul(2, 5, 2), target=two_faults, in_process=True)
    assert "see the tracker" in capsys.readouterr().err
    with pytest.raises(opsuite.Fault, match="out/opsuite") as raised:
        check(matmul(5, 3, 1), target=two_faults, in_process=True)
    assert raised.value.case == matmul(5, 1, 1)
    assert sorted(db.folder.rglob("*")) == before
    assert [finding.case for finding in Database(tmp_path / "out/opsuite").findings()] == [matmul(5, 1, 1)]


def test_a_database_that_cannot_be_written_still_gives_the_case(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(opsuite.Fault, match="Not saved") as raised:
        check(matmul(1, 3, 1), target=summing_at_most(2), in_process=True, db=tmp_path / "file/db", shrink_time=0)
    assert repr(matmul(1, 3, 1)) in str(raised.value)


@pytest.mark.parametrize(
    "options, message",
    [({"bakend": "cpu"}, "unknown option"), ({"timeout": -1}, "above 0"), ({"target": "absent.py"}, "not a file")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(opsuite.InputError, match=message):
        check(matmul(1, 1, 1), **options)


def test_in_process_never_falls_back_to_another_backend():
    with pytest.raises(opsuite.CannotRun, match="not on nosuch"):
        check(matmul(1, 1, 1), in_process=True, backend="nosuch")


def test_the_result_is_written_at_the_end(tmp_path, monkeypatch):
    checkers.close()
    monkeypatch.setenv("OPSUITE_JSON", str(tmp_path / "result.json"))
    for _ in range(2):
        check(matmul(2, 2, 2), in_process=True)
    checkers.close()
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["cases"], result["verdicts"], result["findings"]) == (1, {"pass": 1}, [])


def test_a_case_that_fails_on_one_drawn_target_is_not_blamed_on_another():
    tried = []

    @settings(seeded, deadline=None)
    @given(st.integers(0, 3))
    def test(dropped):
        tried.append(dropped)
        check(matmul(1, 4, 1), target=summing_at_most(4 - dropped), in_process=True, shrink_time=0)

    with pytest.raises(opsuite.Fault):
        test()
    assert tried[-1] > 0


def test_an_interrupted_case_leaves_no_answer_for_the_next(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    check(matmul(1, 1, 1), target=aborts_on_three_rows)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("opsuite.workers.process.Process.receive", interrupt)
        check(matmul(3, 1, 1), target=aborts_on_three_rows)
    check(matmul(2, 1, 1), target=aborts_on_three_rows)


def test_a_function_gets_a_script_that_fails_without_the_tests_own_file(db, tmp_path):
    with pytest.raises(AssertionError, match="repro.py"):
        check(matmul(2, 9, 2), target=summing_at_most(4), shrink_time=1)
    (finding,) = db.findings()
    script = db.report_path(finding, "repro.py")
    done = subprocess.run([sys.executable, "-I", script], capture_output=True, text=True, cwd=tmp_path)
    assert "WRONG RESULT" in done.stderr and "opsuite" not in script.read_text()
