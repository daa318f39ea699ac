"""Exit 0 means judged and right. These run on a stand-in backend."""

import dataclasses
import threading

import pytest
from core_tools import matmul
from stand_in import StandIn, source
from test_triage import FILED, LONG_SUM, WRONG, accept_all, ship, wrong

from opsuite.cases.condition import Condition
from opsuite.database.store import Database
from opsuite.engine.status import Conclusion, Status, conclusion
from opsuite.errors import CannotRun
from opsuite.expected import baseline
from opsuite.results.environment import Traits
from opsuite.results.outcome import Outcome
from opsuite.triage.examination import Examination
from opsuite.triage.identity import Identity

PASS = Outcome("pass")
WEAK = Outcome("pass", weak=True)
IDLE = Outcome("pass", idle=True)
REFUSED = Outcome("unsupported", "no")


@pytest.fixture(autouse=True)
def _without_scripts_or_catalogue(monkeypatch):
    monkeypatch.setenv("OPSUITE_NO_CATALOGUE", "1")
    monkeypatch.setattr(Examination, "reported", lambda self, finding: finding)


def summary_of(folder, *outcomes):
    worker = StandIn([])
    worker.run = lambda case, **_: outcomes[case.features["m"] - 1]
    return worker.engine(folder, 0).run(source(matmul(m + 1, 2, 2) for m in range(len(outcomes))))


@pytest.mark.parametrize(
    ("outcomes", "status", "words"),
    [
        ([PASS], 0, ""),
        ([WEAK, PASS, REFUSED, REFUSED, REFUSED], 0, ""),
        ([WEAK, WEAK], 3, "every pass was weak"),
        ([IDLE, REFUSED], 3, "called the target"),
        ([IDLE, WEAK], 3, "every pass was weak"),
        ([REFUSED, Outcome("skipped")], 3, "no case was checked"),
        ([PASS, Outcome("internal", "oops")], 3, "a bug of its own"),
        ([WRONG, Outcome("internal", "oops")], 1, ""),
    ],
)
def test_the_status_of_some_verdicts(tmp_path, outcomes, status, words):
    result = conclusion(summary_of(tmp_path, *outcomes))
    assert result.status == status and words in result.reason


@pytest.mark.parametrize(("refused", "status"), [(2, 0), (3, 3)])
def test_a_kernel_may_refuse_at_most_half_of_its_cases(tmp_path, refused, status):
    summary = summary_of(tmp_path, PASS, PASS, *[REFUSED] * refused)
    assert conclusion(dataclasses.replace(summary, traits=Traits(declares_its_cases=True))).status == status


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"interrupted": True}, Status.NOT_JUDGED),
        ({"missed": ("model.py",)}, Status.NOT_JUDGED),
        ({"hindrances": ("the disk is full",)}, Status.NOT_JUDGED),
        ({"bad_input": ("x.mlir:1: no",), "interrupted": True}, Status.BAD_INPUT),
        ({"entries": {"a": "has", "b": "lacks"}}, Status.RIGHT),
        ({"entries": {"a": "has", "b": "fails otherwise"}}, Status.WRONG),
        ({"min_passes": 2}, Status.WRONG),
    ],
)
def test_a_pass_does_not_make_up_for_the_rest(tmp_path, fields, status):
    assert conclusion(dataclasses.replace(summary_of(tmp_path, PASS), **fields)).status == status


@pytest.mark.parametrize(("other", "status"), [(WEAK, 3), (IDLE, 3), (PASS, 0), (REFUSED, 0)])
@pytest.mark.parametrize("failure", [Outcome("error", "e", "e"), WRONG])
def test_an_accepted_failure_does_not_make_up_for_passes_that_say_nothing(tmp_path, failure, other, status):
    summary = summary_of(tmp_path, failure, other)
    assert conclusion(dataclasses.replace(summary, findings=())).status == status


def test_a_baseline_excuses_only_the_case_and_the_results_that_it_records(tmp_path):
    first = dataclasses.replace(WRONG, wrong_results=(0,))
    (tmp_path / "record").write_text(baseline.line(matmul(1, 9, 1, label="model.py"), first))
    recorded = baseline.Baseline(tmp_path / "record")
    assert recorded.expects(matmul(1, 9, 1), first)
    assert not recorded.expects(matmul(1, 9, 1), dataclasses.replace(WRONG, wrong_results=(0, 1)))
    worse = dataclasses.replace(first, mismatch=dataclasses.replace(first.mismatch, wrong=64, total=64))
    assert not recorded.expects(matmul(1, 9, 1), worse)
    assert not recorded.expects(matmul(2, 9, 1, label="model.py"), first)


def test_a_failure_is_kept_if_the_backend_stops_while_it_is_matched(tmp_path, monkeypatch):
    def stopped(*_):
        raise CannotRun("the device is gone")

    monkeypatch.setattr(Identity, "match", stopped)
    summary = StandIn([(LONG_SUM, WRONG)]).engine(tmp_path).run(source([matmul(2, 20, 2)]))
    assert conclusion(summary) == Conclusion(Status.WRONG, "the device is gone")
    assert len(Database(tmp_path).findings()) == 1


def test_the_catalogue_excuses_the_user_s_own_case_only_once_it_is_accepted(tmp_path, monkeypatch):
    ship(monkeypatch, matmul(1, 9, 1), LONG_SUM.needs)

    def status(is_users):
        summary = StandIn([(LONG_SUM, WRONG)]).engine(tmp_path).run(source([matmul(3, 50, 3)], is_users))
        assert [seen.finding.catalogue for seen in summary.findings] == ["shipped"]
        return conclusion(summary).status

    assert (status(is_users=False), status(is_users=True)) == (0, 1)
    (copy,) = Database(tmp_path).findings()
    Database(tmp_path).update(copy, known=dataclasses.replace(copy.known, accepted=True))
    assert status(is_users=True) == 0


def test_an_accepted_fault_does_not_excuse_one_that_happens_to_look_alike(tmp_path):
    doubled = wrong("scaled by 2")
    faults = [(Condition({"op": "dot", "m": {"min": 7}}), doubled), (LONG_SUM, doubled)]
    StandIn(faults).engine(tmp_path).run(source([matmul(7, 1, 1)]))
    accept_all(tmp_path)
    summary = StandIn(faults).engine(tmp_path).run(source([matmul(1, 9, 1), matmul(8, 2, 2)]))
    assert {seen.finding.known: seen.finding.case.features["k"] for seen in summary.findings} == {None: 9, FILED: 1}


def test_an_accepted_fault_in_one_result_excuses_no_other_result(tmp_path):
    def excused(*results):
        worker = StandIn([(LONG_SUM, dataclasses.replace(WRONG, wrong_results=results))])
        return not worker.engine(tmp_path).run(source([matmul(1, 9, 1)])).new

    assert not excused(0)
    accept_all(tmp_path)
    assert excused(0) and not excused(0, 1)


def test_an_interrupt_keeps_the_failures_that_wait(tmp_path):
    worker = StandIn([(LONG_SUM, WRONG)])
    engine = worker.engine(tmp_path)
    engine.on_verdict = lambda *_: engine.interrupt()
    summary = engine.run(source([matmul(2, 20, 2), matmul(2, 2, 2)]))
    assert (summary.interrupted, summary.not_reached, conclusion(summary).status) == (True, 1, 1)
    assert [finding.case for finding in Database(tmp_path).findings()] == [matmul(2, 20, 2)]


def test_the_source_goes_on_while_a_failure_is_examined(tmp_path, monkeypatch):
    worker = StandIn([(LONG_SUM, WRONG)])
    engine = worker.engine(tmp_path)
    examining = threading.Event()
    ended = threading.Event()

    def shrunk(_, finding):
        examining.set()
        assert ended.wait(60)
        return dataclasses.replace(finding, shrunk="fully")

    def on_verdict(case, outcome):
        if case == matmul(2, 2, 2):
            assert examining.wait(60)
        if case == matmul(3, 3, 3):
            ended.set()

    monkeypatch.setattr(Examination, "shrunk", shrunk)
    engine.on_verdict = on_verdict
    summary = engine.run(source([matmul(2, 20, 2), matmul(2, 2, 2), matmul(3, 3, 3)]))
    assert summary.verdicts == {"wrong": 1, "pass": 2}
