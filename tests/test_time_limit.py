"""A search ends with its time, whatever it is doing then. The clock here moves only as cases run."""

import dataclasses
import time

import pytest
from stand_in import StandIn

from opsuite.cases.condition import Condition
from opsuite.cases.domain import Domain
from opsuite.database.store import Database
from opsuite.engine.status import Status, conclusion
from opsuite.oracle.evidence import Mismatch
from opsuite.results.outcome import Outcome
from opsuite.sources.search import Search
from opsuite.triage.examination import Examination
from opsuite.triage.identity import Identity
from opsuite.workers.worker import Cancelled

WRONG = Outcome("wrong", "w", "wrong values", mismatch=Mismatch(wrong=8, total=8, in_range=True))
LONG_SUM = Condition({"op": "dot", "k": {"min": 9}})
DOTS = Domain(ops=["dot"], contexts=[])


@pytest.fixture(autouse=True)
def _without_scripts(monkeypatch):
    monkeypatch.setattr(Examination, "reported", lambda self, finding: finding)


class Clocked(StandIn):
    """Each case takes a second, and the one numbered `hangs_at` takes until it is cancelled."""

    now = 1.0
    hangs_at = None

    def run(self, case, **how):
        self.now += 1
        if len(self.runs) == self.hangs_at:
            self.now += 1000
            assert self.cancelled.wait(60)
            raise Cancelled
        return super().run(case, **how)


@pytest.fixture
def worker(monkeypatch):
    worker = Clocked([])
    monkeypatch.setattr(time, "monotonic", lambda: worker.now)
    return worker


def test_examining_a_failure_stays_within_the_time(worker, tmp_path):
    worker.faults = [(LONG_SUM, WRONG)]
    summary = worker.engine(tmp_path, shrink_seconds=3000).run(Search(seed=1, wanted=DOTS, seconds=60))
    assert worker.now <= 72
    assert conclusion(summary).status == Status.WRONG
    assert not summary.interrupted


def test_a_run_that_waited_on_one_case_has_not_judged(worker, tmp_path):
    worker.hangs_at = 3
    summary = worker.engine(tmp_path).run(Search(seed=1, wanted=DOTS, seconds=60))
    assert summary.verdicts == {"pass": 3, "skipped": 1}
    assert conclusion(summary).status == Status.NOT_JUDGED


def test_finishing_a_finding_tells_that_it_is_one_on_record(tmp_path):
    worker = StandIn([(LONG_SUM, WRONG)])
    worker.engine(tmp_path).run(Search(seed=1, wanted=DOTS, cases=20))
    (examined,) = Database(tmp_path).findings()
    ledger = worker.ledger(tmp_path)
    left = examined.first_seen(examined.original, worker.run(examined.original), "cpu", None)
    left = ledger.store(dataclasses.replace(left, id="0123456789"))
    with worker.pool() as pool:
        assert Examination(pool, ledger, Identity(pool, ledger), 300, None).completed(left).id == examined.id
    assert [finding.id for finding in Database(tmp_path).findings()] == [examined.id]


@pytest.mark.parametrize(("named", "is_drawn"), [(Domain(), False), (Domain(dtypes=["int4", "f32"]), True)])
def test_exotic_types_are_drawn_on_request(tmp_path, named, is_drawn):
    worker = StandIn([])
    worker.engine(tmp_path).run(Search(seed=1, wanted=named & Domain(ops=["expand"]), cases=150))
    assert any({"int2", "uint2", "int4", "uint4"} & set(case.plan.dtypes) for case in worker.runs) == is_drawn
