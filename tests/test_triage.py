"""From failures to findings, on a stand-in backend."""

import dataclasses
import itertools
import random
import threading

import pytest
from core_tools import drawn, matmul
from stand_in import StandIn, source

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.cases.context import Context, Neighbour, Placement, Sharding
from opsuite.cases.domain import Domain
from opsuite.database.finding import Finding, Known
from opsuite.database.store import Database
from opsuite.engine.engine import Engine
from opsuite.ops import OPERATORS
from opsuite.ops.conv.geometry import Conv
from opsuite.ops.fft.geometry import Fourier
from opsuite.ops.gemm.geometry import Gemm
from opsuite.ops.graph.geometry import Graph
from opsuite.oracle.evidence import Mismatch
from opsuite.oracle.pattern import Pattern
from opsuite.program.block import Instruction, Parameter
from opsuite.protocol.requests import Check
from opsuite.results.outcome import OVER_BUDGET, Outcome, Trace
from opsuite.search.candidates import Drawing
from opsuite.search.shrinking import simpler
from opsuite.search.stream import stream
from opsuite.sources.leftovers import without_others
from opsuite.steps.arithmetic import Add, Multiply
from opsuite.steps.comparisons import Maximum
from opsuite.steps.functions import Tanh
from opsuite.steps.moves import Transpose
from opsuite.steps.window import Window
from opsuite.triage import conditions, ledger
from opsuite.triage.blame import blame
from opsuite.triage.bug_report import condition_of
from opsuite.triage.examination import Examination
from opsuite.triage.failure import Failure
from opsuite.triage.identity import meets_a_rule, resembles, stays_alike, steps_of
from opsuite.triage.importing import merge, take_in
from opsuite.triage.replay import replay
from opsuite.triage.triage import Triage
from opsuite.triage.trials import Trials
from opsuite.workers.pool import WorkerPool
from opsuite.workers.worker import Cancelled


def wrong(pattern=None, in_range=True):
    return Outcome(
        "wrong",
        "w",
        "wrong values",
        mismatch=Mismatch(wrong=8, total=8, pattern=pattern and Pattern.from_json(pattern), in_range=in_range),
    )


WRONG, CRASH = wrong(), Outcome("crash", "c", "x.cc: Check failed", specific=True)
SHARDED = Context(sharding=Sharding(splits=(Placement(),)))
FILED = Known("filed")
STRIDED = Condition({"op": "conv", "strided": True, "input_dilation": True})
LONG_SUM = Condition({"op": "dot", "k": {"min": 9}})
HALF_GROUPS = Condition({"op": "conv", "batch_groups": True, "dtype_family": ["half"]})
MAPPED = Condition({"op": "expand", "vmap": True, "stretched_axis": True})
BATCHED = Condition({"op": "dot", "batched": True, "rhs_transposed": True})


@pytest.fixture(autouse=True)
def _without_scripts_or_catalogue(monkeypatch):
    monkeypatch.setenv("OPSUITE_NO_CATALOGUE", "1")
    monkeypatch.setattr(Examination, "reported", lambda self, finding: finding)


def run(folder, worker, cases, shrink_seconds=300):
    engine = worker.engine(folder, shrink_seconds)
    engine.run(source(cases))
    return list(engine.ledger.tallies.values())


def conv(dtype="f32", batch_groups=1, **window):
    return Case(Conv(batch=3, batch_groups=batch_groups, windows=(Window(size=9, kernel=3, **window),)), dtype)


def accept_all(folder):
    for finding in Database(folder).findings():
        Database(folder).update(finding, known=FILED)


def reduced(worker, case):
    with worker.pool() as pool:
        first = worker.run(case)
        return Trials(pool, 300, None).reduce(case, lambda start, variant, outcome: stays_alike(first, outcome))


def test_the_reducer_ends_where_no_single_step_still_fails():
    worker, failing = StandIn([(STRIDED, WRONG)]), [c for c in drawn(250, ops=["conv"]) if STRIDED.holds(c.features)]
    for case in failing[:10]:
        result, minimal = reduced(worker, case)
        assert minimal and not any(worker.run(other).failed for other in simpler(result, Domain()))
        assert result.geometry == Conv(windows=(Window(stride=2, input_dilation=2),))


class Autotuner(StandIn):
    """Under the default setting each process picks a faulty kernel at random, and under the others always or never."""

    def __init__(self, chance, untuned=True, failure=WRONG):
        super().__init__([(LONG_SUM, failure)], backend="gpu")
        self.chance, self.untuned, self.random, self.picked = chance, untuned, random.Random(1), {}

    def run(self, case, **how):
        tuned = case.context.compiler_setting == "default"
        faulty = self.picked.setdefault(case, self.random.random() < self.chance) if tuned else self.untuned
        return super().run(case, **how) if faulty else Outcome("pass")

    def freshen(self):
        self.picked.clear()


@pytest.mark.parametrize(
    ("worker", "met_under", "kept", "needed"),
    [
        (Autotuner(0.5), "no_triton", "no_autotuning", {}),
        (Autotuner(0.5), "default", "no_autotuning", {}),
        (Autotuner(1), "no_triton", "default", {}),
        (Autotuner(0), "deterministic", "no_autotuning", {"setting_no_autotuning": True}),
        (Autotuner(0, failure=Outcome("hang")), "no_autotuning", "no_autotuning", {"setting_no_autotuning": True}),
        (Autotuner(1, untuned=False), "default", "default", {}),
    ],
)
def test_an_autotuners_chance_passes_do_not_split_a_fault(tmp_path, worker, met_under, kept, needed):
    cases = [matmul(20 + m, 40 + m, 30, context=Context(compiler_setting=met_under)) for m in range(8)]
    (finding,) = (tally.finding for tally in run(tmp_path, worker, cases) if not tally.finding.flaky)
    assert finding.case.geometry.sizes() == [9] and finding.case.context.compiler_setting == kept
    assert finding.rules == (Condition({**LONG_SUM.needs, **needed}),)


def test_a_new_fault_does_not_shrink_into_a_known_one_that_needs_autotuning_off(tmp_path):
    untuned = Context(compiler_setting="no_autotuning")
    short_sum = Condition({"op": "dot", "k": {"max": 3}, "setting_no_autotuning": True})
    run(tmp_path, StandIn([(short_sum, WRONG)], backend="gpu"), [matmul(2, 2, 2, context=untuned)])
    accept_all(tmp_path)
    worker = StandIn([(short_sum, WRONG), (LONG_SUM, WRONG)], backend="gpu")
    (tally,) = run(tmp_path, worker, [matmul(20, 40, 30, context=untuned)])
    assert not tally.finding.known and LONG_SUM.holds(tally.finding.case.features)


def test_a_case_over_the_memory_budget_gets_a_second_try_in_a_new_process(tmp_path):
    worker, outcomes = StandIn([(LONG_SUM, WRONG)]), [OVER_BUDGET]
    worker.run = lambda case, **how: outcomes.pop() if outcomes else StandIn.run(worker, case, **how)
    assert len(run(tmp_path, worker, [matmul(2, 20, 2)], shrink_seconds=0)) == 1


def test_the_reducer_keeps_to_the_same_fault():
    worker = StandIn([(Condition({"op": "dot", "k": {"max": 3}}), CRASH), (Condition({"op": "dot"}), WRONG)])
    assert reduced(worker, matmul(5, 50, 5))[0].geometry.contracting == (4,)


def test_a_nan_that_a_step_made_can_show_a_fault_that_needs_one():
    def lost(in_range, *unusual):
        return Outcome(
            "wrong",
            mismatch=Mismatch(
                wrong=1, total=1, pattern=Pattern.from_json("NaN lost"), in_range=in_range, unusual=unusual
            ),
        )

    fault = lost(False, "NaN or infinity")
    assert stays_alike(lost(True, "NaN or infinity"), fault) and not stays_alike(lost(True), fault)


def test_the_reducer_does_not_slip_from_a_wrong_index_to_an_overflow():
    worker = StandIn([(LONG_SUM, WRONG), (Condition({"op": "dot"}), wrong("saturated", in_range=False))])
    assert reduced(worker, matmul(5, 50, 5))[0].geometry.contracting == (9,)


@pytest.mark.parametrize(("needs", "stage"), [({"sharding": True}, "partitioning"), ({}, "unknown")])
def test_the_partitioner_is_blamed_only_if_the_case_passes_unsharded(needs, stage):
    worker = StandIn([(Condition(needs), WRONG)])
    for case in (matmul(2, 2, 2, context=SHARDED), Case(OPERATORS["graph"].corners["sharded_step"])):
        with worker.pool() as pool:
            assert blame(stored(case, needs), Trials(pool, 300, None)).stage == stage


def test_five_faults_at_once_give_five_findings_with_their_conditions(tmp_path):
    faults = [(STRIDED, WRONG), (LONG_SUM, WRONG), (HALF_GROUPS, WRONG), (MAPPED, WRONG), (BATCHED, CRASH)]
    domain = Domain(ops=["conv", "dot", "expand"])
    cases = list(itertools.islice(stream(Drawing(domain, 0)), 300))
    tallies = run(tmp_path, worker := StandIn(faults), cases)
    assert len(tallies) == len(Database(tmp_path).findings()) == 5
    assert sum(tally.count for tally in tallies) >= sum(worker.run(case).failed for case in cases)
    for truth, _ in faults:
        (stated,) = (t.finding.conditions[0] for t in tallies if truth.holds(t.finding.case.features))
        both, either = (sum(f((truth.holds(c.features), stated.holds(c.features))) for c in cases) for f in (all, any))
        assert both >= 0.9 * either, (str(truth), str(stated))


def test_a_fault_hit_through_a_vendor_operator_is_the_same_finding(tmp_path):
    (tally,) = run(tmp_path, StandIn([(LONG_SUM, WRONG)]), [Case(Gemm(k=20)), Case(Gemm(m=2, k=30)), matmul(9, 40, 9)])
    assert (tally.finding.case.op, tally.count) == ("dot", 3)


def test_a_known_fault_does_not_hide_another_in_the_same_case(tmp_path):
    run(tmp_path, StandIn([(STRIDED, WRONG)]), [conv(stride=2, input_dilation=2)])
    accept_all(tmp_path)
    both = conv("bf16", 2, stride=3, input_dilation=2)
    assert [t.finding.known for t in run(tmp_path, StandIn([(STRIDED, WRONG)]), [both])] == [FILED]
    new = [
        t.finding
        for t in run(tmp_path, StandIn([(STRIDED, WRONG), (HALF_GROUPS, WRONG)]), [both])
        if not t.finding.known
    ]
    assert len(new) == 1 and HALF_GROUPS.holds(new[0].case.features)


def test_a_weak_pass_is_not_shown_as_the_nearest_case_that_passes(tmp_path):
    blurred = Condition({"op": "dot", "k": {"min": 5}})
    faults = [(LONG_SUM, WRONG), (blurred, Outcome("pass", weak=True))]
    (tally,) = run(tmp_path, StandIn(faults), [matmul(1, 9, 1)])
    assert not blurred.holds(tally.finding.variation.nearest_pass.features)
    assert not tally.finding.variation.exact


@pytest.mark.parametrize("rounds", range(5))
def test_an_examination_that_is_cut_short_leaves_a_rule_that_hides_no_second_fault(tmp_path, monkeypatch, rounds):
    faults = [(Condition({"op": "dot", "m": {"min": 3}}), wrong("scaled by 2")), (LONG_SUM, WRONG)]
    with monkeypatch.context() as hurried:
        hurried.setattr(conditions, "_ROUNDS", rounds)
        hurried.setattr(conditions._Study, "guess", lambda self, **_kwargs: [])
        (first,) = run(tmp_path, StandIn(faults), [matmul(1, 9, 1)])
    assert not meets_a_rule(first.finding, first.finding.variation.nearest_pass)
    accept_all(tmp_path)
    assert not all(tally.finding.known for tally in run(tmp_path, StandIn(faults), [matmul(5, 9, 1)]))


@pytest.mark.parametrize(
    ("pattern", "in_range", "known"), [(None, True, False), (None, False, True), ("saturated", False, True)]
)
def test_a_fault_of_overflow_does_not_account_for_a_failure_without_one(pattern, in_range, known):
    finding = stored(matmul(1, 9, 1), LONG_SUM.needs, wrong("saturated", in_range=False))
    assert resembles(finding, matmul(2, 20, 2), wrong(pattern, in_range)) == known


def test_a_known_fault_of_jax_excuses_a_target_only_where_it_is_jax_s(tmp_path):
    case = conv(stride=2, input_dilation=2)
    run(tmp_path, StandIn([(STRIDED, WRONG)]), [case])
    accept_all(tmp_path)
    (inherited,) = run(tmp_path, StandIn([], [(STRIDED, WRONG)], "kernel.py"), [case])
    (own,) = run(tmp_path, StandIn([(STRIDED, WRONG)], [(STRIDED, WRONG)], "kernel.py"), [case])
    assert inherited.finding.known and (own.finding.known, own.finding.target) == (None, "kernel")


def test_a_failure_that_does_not_come_back_is_kept_as_flaky(tmp_path):
    worker = StandIn([])
    answers = iter([Outcome("pass"), WRONG])
    worker.run = lambda *_, **__: next(answers, Outcome("pass"))
    (tally,) = run(tmp_path, worker, [matmul(1, 1, 1), matmul(2, 2, 2)])
    assert Database(tmp_path).findings()[0].flaky.before == (matmul(1, 1, 1),) and tally.count == 1


@pytest.mark.parametrize(("seconds_alone", "verdict", "findings"), [(9, "pass", 0), (0.1, "hang", 1)])
def test_a_timeout_is_no_finding_if_the_case_is_merely_slow(tmp_path, seconds_alone, verdict, findings):
    worker, answers = StandIn([]), iter([Outcome("hang", trace=Trace(timeout=15))])
    worker.run = lambda *_, **__: next(answers, Outcome("pass", seconds=seconds_alone))
    summary = worker.engine(tmp_path).run(source([matmul(2, 2, 2)]))
    assert summary.verdicts == {verdict: 1}
    assert len(summary.new) == len(Database(tmp_path).findings()) == findings


@pytest.mark.parametrize(("slow_from", "smallest"), [(30, 30), (9, 50)])
def test_a_hang_is_shrunk_impatiently_but_never_into_a_slow_case(tmp_path, slow_from, smallest):
    def judge(case, patience=1, **_):
        hangs = case.features["k"] >= (30 if patience >= 1 else slow_from)
        return Outcome("hang", trace=Trace(timeout=15 * patience)) if hangs else Outcome("pass")

    worker = StandIn([])
    worker.run = judge
    (tally,) = run(tmp_path, worker, [matmul(1, 50, 1)])
    assert tally.finding.case.features["k"] == smallest and tally.finding.outcome.trace.timeout >= 15


def test_a_failure_is_on_disk_before_it_is_shrunk(tmp_path, monkeypatch):
    def killed(*_):
        raise SystemExit([finding.case for finding in Database(tmp_path).findings()])

    monkeypatch.setattr(Examination, "shrunk", killed)
    with pytest.raises(SystemExit) as stop:
        run(tmp_path, StandIn([(LONG_SUM, WRONG)]), [matmul(3, 50, 3)])
    assert stop.value.code == [matmul(3, 50, 3)]


def test_without_shrinking_nothing_is_lost_and_the_id_outlives_a_later_shrink(tmp_path):
    cases = [matmul(2, k, 2) for k in (20, 30, 40)]
    (first,) = run(tmp_path, StandIn([(LONG_SUM, WRONG)]), cases, shrink_seconds=0)
    assert first.count == 3 and {first.finding.case, *first.finding.others} == set(cases)
    run(tmp_path, StandIn([(LONG_SUM, WRONG)]), [matmul(3, 50, 3)])
    (stored,) = Database(tmp_path).findings()
    assert (stored.id, stored.shrunk, stored.others) == (first.finding.id, "fully", ())


@pytest.mark.parametrize("first_is_known", [False, True])
def test_a_second_fault_among_the_unexamined_cases_gets_a_finding_of_its_own(tmp_path, first_is_known):
    tall = Condition({"op": "dot", "m": {"min": 7}})
    worker = StandIn([(LONG_SUM, WRONG), (tall, WRONG)])
    if first_is_known:
        run(tmp_path / "known", worker, [matmul(2, 50, 2)])
        accept_all(tmp_path / "known")
    (first,) = run(tmp_path / "db", worker, [matmul(2, 20, 2), matmul(2, 30, 2), matmul(40, 2, 2)], shrink_seconds=0)
    take_in(Database(tmp_path / "db"), Database(tmp_path / "known"))
    engine = worker.engine(tmp_path / "db")
    examination = Examination(engine.pool, engine.ledger, engine.triage.identity, 300, None)
    finding = without_others(examination.completed(first.finding), engine.pool, engine.ledger, 300)
    assert not finding.others
    stored = {each.rules[0]: bool(each.known) for each in Database(tmp_path / "db").findings()}
    assert stored == {LONG_SUM: first_is_known, tall: False}
    assert len(engine.ledger.on_record(None)) == 2


def test_a_run_ends_though_its_first_case_never_does(tmp_path, monkeypatch):
    def never(*_, **__):
        assert worker.cancelled.wait(60)
        raise Cancelled

    monkeypatch.setattr("opsuite.engine.engine._SECONDS_OF_THE_FIRST", 0.2)
    worker = StandIn([])
    worker.run = never
    cases = source([matmul(2, 2, 2)])
    cases.seconds = 0.1
    assert worker.engine(tmp_path).run(cases).missed == (matmul(2, 2, 2).name,)


def test_the_rule_of_a_fault_in_one_kind_of_transform_excuses_no_other_kind(tmp_path):
    worker = StandIn([(Condition({"op": "fft", "large_prime": True, "inverse": False}), WRONG)])
    (tally,) = run(tmp_path, worker, [Case(Fourier(form="fft", lengths=(22,)), "complex64")])
    assert not meets_a_rule(tally.finding, Case(Fourier(form="rfft", lengths=(22,))))


def test_failures_of_different_kinds_are_examined_side_by_side(tmp_path, monkeypatch):
    both = threading.Barrier(2, timeout=20)
    shrunk = Examination.shrunk

    def together(self, finding):
        both.wait()
        return shrunk(self, finding)

    monkeypatch.setattr(Examination, "shrunk", together)
    workers = [StandIn([(LONG_SUM, WRONG), (STRIDED, CRASH)]) for _ in range(8)]
    engine = Engine(WorkerPool(workers[0].settings, workers), workers[0].ledger(tmp_path), 300)
    for case in (matmul(2, 20, 2), matmul(3, 30, 2), conv(stride=2, input_dilation=2)):
        engine.check(Check(case))
    engine.triage.settle()
    assert {tally.finding.rules[0]: tally.count for tally in engine.ledger.tallies.values()} == {
        LONG_SUM: 2,
        STRIDED: 1,
    }


def test_replay_follows_a_fault_through_releases(tmp_path):
    run(tmp_path, StandIn([(LONG_SUM, WRONG)]), [matmul(2, 20, 2)])
    accept_all(tmp_path)

    def on(jax, failing, target=None):
        worker = StandIn([(LONG_SUM, WRONG)] * failing, target=target, jax=jax)
        ledger = worker.ledger(tmp_path)
        result = replay(worker.pool(), ledger.database.findings()[0], ledger)
        return result.status, result.is_new

    assert on("1.1", True) == ("still failing", False)
    assert on("1.2", False) == ("fixed", False)
    assert on("1.1", True) == ("still failing", False)
    assert on("1.3", True) == ("back again", True)
    assert on("1.3", True, "kernel.py") == ("not checked", False)


def test_a_new_fault_does_not_shrink_into_a_known_one(tmp_path):
    small, large = Condition({"op": "dot", "k": {"min": 2, "max": 4}}), Condition({"op": "dot", "k": {"min": 100}})
    run(tmp_path, StandIn([(small, WRONG)]), [matmul(2, 3, 2)])
    Database(tmp_path).update(Database(tmp_path).findings()[0], known=FILED, rules=(small,))
    (tally,) = run(tmp_path, StandIn([(small, WRONG), (large, WRONG)]), [matmul(2, 130, 2)])
    assert not tally.finding.known and tally.finding.case.geometry.contracting == (100,)


def test_a_placeholder_that_another_session_took_up_is_not_dropped(tmp_path):
    worker = StandIn([(LONG_SUM, WRONG)])
    with worker.pool() as pool:
        slow = Triage(pool, own := worker.ledger(tmp_path), 300)
        slow.note(Failure(matmul(2, 20, 2), worker.run(matmul(2, 20, 2)), None))
        run(tmp_path, StandIn([(LONG_SUM, WRONG)]), [matmul(3, 50, 3)])
        slow.settle()
    (stored,) = Database(tmp_path).findings()
    assert stored.shrunk == "fully" and list(own.tallies) == [stored.id]


def test_findings_merged_by_hand_stay_one_whatever_their_symptoms(tmp_path):
    worker, cases = StandIn([(LONG_SUM, WRONG), (STRIDED, CRASH)]), [matmul(2, 20, 2), conv(stride=2, input_dilation=2)]
    first, second = (tally.finding for tally in run(tmp_path, worker, cases))
    merge(Database(tmp_path), first, [second])
    assert [(tally.finding.id, tally.count) for tally in run(tmp_path, worker, cases)] == [(first.id, 2)]


def stored(case, needs, outcome=WRONG, **fields):
    outcome = StandIn([(Condition(), outcome)]).run(case)
    first = Finding.first_seen(case, outcome, "cpu", None)
    return dataclasses.replace(first, rules=(Condition(needs),), shrunk="fully", **fields)


def ship(monkeypatch, case, needs, outcome=WRONG, **fields):
    entry = stored(case, needs, outcome, id="shipped", known=Known("old", catalogue="shipped"), **fields)
    monkeypatch.setattr(ledger, "catalogue", lambda: (entry,))


def test_a_fault_of_the_catalogue_is_known_and_takes_its_small_case(tmp_path, monkeypatch):
    ship(monkeypatch, matmul(1, 9, 1), LONG_SUM.needs)
    (tally,) = run(tmp_path, StandIn([(LONG_SUM, WRONG)]), [matmul(3, 50, 3), matmul(2, 20, 2)])
    assert (tally.count, tally.finding.case, tally.finding.catalogue) == (2, matmul(1, 9, 1), "shipped")


def test_a_failure_that_shrinks_out_of_the_catalogue_s_fault_is_new(tmp_path, monkeypatch):
    ship(monkeypatch, matmul(1, 9, 1, "bf16"), {"op": "dot", "dtype": "bfloat16"})
    tall = {"op": "dot", "m": {"min": 3}}
    faults = [(Condition(tall | needs), WRONG) for needs in ({"dtype": "bfloat16"}, {"k": {"max": 8}})]
    run(tmp_path, StandIn(faults), [matmul(3, 40, 2, "bf16")])
    assert [(f.case.dtype, f.known) for f in Database(tmp_path).findings()] == [("float32", None)]


def test_a_new_fault_does_not_shrink_into_a_known_fault_of_rounding(tmp_path, monkeypatch):
    rounds, drops = wrong("lost precision", in_range=False), WRONG
    short = Condition({"op": "dot", "k": {"max": 1}})
    ship(monkeypatch, matmul(2, 1, 2), short.needs, rounds)
    (tally,) = run(tmp_path, StandIn([(short, rounds), (LONG_SUM, drops)]), [matmul(4, 40, 4)])
    assert not tally.finding.known and tally.finding.case.geometry.contracting == (9,)


def test_taking_in_a_narrower_known_fault_excuses_no_other(tmp_path):
    own, theirs = Database(tmp_path / "own"), Database(tmp_path / "theirs")
    own.save(stored(matmul(1, 9, 1), LONG_SUM.needs))
    theirs.save(stored(matmul(1, 20, 1, "bf16"), {"op": "dot", "dtype": "bfloat16"}, known=FILED))
    assert take_in(own, theirs) == (1, 0)
    assert {f.case.dtype: bool(f.known) for f in own.findings()} == {"float32": False, "bfloat16": True}


def test_two_faults_that_were_met_in_one_case_stay_two_when_databases_are_merged(tmp_path):
    both = conv("bf16", 2, stride=3, input_dilation=2)
    (one,), (other,) = (
        run(tmp_path / str(i), StandIn([(c, WRONG)]), [both]) for i, c in enumerate([STRIDED, HALF_GROUPS])
    )
    own, theirs = Database(tmp_path / "0"), Database(tmp_path / "1")
    assert one.finding.id == other.finding.id
    assert (take_in(own, theirs), take_in(own, theirs)) == ((1, 0), (0, 1))
    assert {finding.case for finding in own.findings()} == {one.finding.case, other.finding.case}
    assert all(len(own.sightings(finding)) == 1 for finding in own.findings())


def test_a_failure_that_an_interrupt_left_unexamined_is_seen_by_replay(tmp_path):
    run(tmp_path, StandIn([(STRIDED, WRONG)]), [conv(stride=2, input_dilation=2)])
    accept_all(tmp_path)
    worker, both = StandIn([(STRIDED, WRONG), (HALF_GROUPS, WRONG)]), conv("bf16", 2, stride=3, input_dilation=2)
    with worker.pool() as pool:
        triage = Triage(pool, worker.ledger(tmp_path), 300)
        triage.note(Failure(both, worker.run(both), None))
        triage.set_aside()
    for faulty, new in ((worker, 1), (StandIn([(STRIDED, WRONG)]), 0)):
        assert (
            sum(
                replay(faulty.pool(), finding, faulty.ledger(tmp_path)).is_new
                for finding in Database(tmp_path).findings()
            )
            == new
        )


@pytest.mark.parametrize("k", [20, 30])
@pytest.mark.parametrize("late", [False, True])
def test_two_sessions_that_meet_one_fault_store_it_once(tmp_path, k, late):
    worker = StandIn([(LONG_SUM, WRONG)])
    with worker.pool() as pool:
        one, two = (Triage(pool, worker.ledger(tmp_path), 300) for _ in "12")
        one.note(Failure(matmul(2, 20, 2), worker.run(matmul(2, 20, 2)), None))
        if late:
            one.settle()
        two.note(Failure(matmul(2, k, 2), worker.run(matmul(2, k, 2)), None))
        one.settle()
        two.settle()
    assert [finding.shrunk for finding in Database(tmp_path).findings()] == ["fully"]


@pytest.mark.parametrize("pattern", ["zero", "NaN", None])
@pytest.mark.parametrize("needs", [LONG_SUM.needs, {"op": "dot", "k": {"min": 100}}], ids=["same", "narrower"])
def test_another_symptom_under_a_known_fault_s_condition_is_new(tmp_path, needs, pattern):
    doubled = (LONG_SUM, wrong("scaled by 2"))
    run(tmp_path, StandIn([doubled]), [matmul(2, 20, 2)])
    accept_all(tmp_path)
    tallies = run(tmp_path, StandIn([(Condition(needs), wrong(pattern)), doubled]), [matmul(3, 130, 3)])
    assert [(tally.finding.known, tally.finding.outcome.mismatch.pattern) for tally in tallies] == [
        (None, wrong(pattern).mismatch.pattern)
    ]


def test_a_mended_smallest_case_is_neither_shown_again_nor_called_fixed(tmp_path):
    (first,) = run(tmp_path, StandIn([(LONG_SUM, WRONG)]), [matmul(2, 48, 2)])
    worker = StandIn([(Condition({"op": "dot", "k": {"min": 33}}), WRONG)])
    result = replay(worker.pool(), first.finding, worker.ledger(tmp_path))
    assert (result.is_new, result.as_it_is_now.case) == (True, matmul(2, 48, 2))
    (second,) = run(tmp_path, worker, [matmul(2, 48, 2)])
    assert second.finding.case.features["k"] == 33 and len(Database(tmp_path).findings()) == 2


def test_a_finding_is_fixed_only_once_its_later_sightings_pass(tmp_path):
    for case in (matmul(2, 10, 2), matmul(2, 48, 2)):
        (tally,) = run(tmp_path, StandIn([(LONG_SUM, WRONG)]), [case])
    for faults, status in (([(Condition({"k": {"min": 33}}), WRONG)], "still failing"), ([], "fixed")):
        worker = StandIn(faults)
        assert replay(worker.pool(), tally.finding, worker.ledger(tmp_path)).status == status


def test_an_accepted_fault_whose_rule_was_too_narrow_is_not_new(tmp_path):
    Database(tmp_path).save(stored(matmul(1, 9, 1), {**LONG_SUM.needs, "dtype": "float32"}, known=FILED))
    (tally,) = run(tmp_path, worker := StandIn([(LONG_SUM, WRONG)]), [matmul(3, 50, 3, "bf16")])
    assert tally.finding.known == FILED and len(Database(tmp_path).findings()) == 1
    worker.runs.clear()
    run(tmp_path, worker, [matmul(2, 60, 2, "f16")])
    assert len(worker.runs) == 3  # The case, the finding's own, and the case without the trigger.


def test_errors_with_one_first_line_are_told_apart_by_their_origin(tmp_path):
    errors = [Outcome("error", "e", "ValueError", trace=Trace(origin=line)) for line in "abc"]
    faults = [(Condition({"op": "dot", size: {"min": 3}}), error) for size, error in zip("mkn", errors)]
    tallies = run(tmp_path, StandIn(faults), [matmul(4, 4, 4), matmul(2, 4, 4), matmul(2, 2, 4)])
    assert sorted(tally.finding.outcome.trace.origin for tally in tallies) == ["a", "b", "c"]


def test_adopting_an_entry_of_the_catalogue_keeps_its_symptoms(tmp_path, monkeypatch):
    ship(monkeypatch, matmul(1, 9, 1), LONG_SUM.needs, CRASH, symptoms=("older words", "newer words"))
    (tally,) = run(
        tmp_path, StandIn([(LONG_SUM, dataclasses.replace(CRASH, symptom="newer words"))]), [matmul(2, 20, 2)]
    )
    assert Database(tmp_path).findings()[0].symptoms == ("older words", "newer words") and tally.finding.known


@pytest.mark.parametrize(("needs", "known"), [({"sharding": True}, True), ({}, False)])
def test_only_a_fault_of_the_partitioner_is_known_on_another_platform(tmp_path, needs, known):
    faults, case = [(Condition(LONG_SUM.needs | needs), WRONG)], matmul(2, 20, 2, context=SHARDED)
    run(tmp_path, StandIn(faults), [case])
    accept_all(tmp_path)
    assert [bool(tally.finding.known) for tally in run(tmp_path, StandIn(faults, backend="gpu"), [case])] == [known]


def test_a_fault_found_beside_an_operator_is_the_same_in_a_graph(tmp_path):
    worker = StandIn([(Condition({"has_pad": True, "interior_pad": True}), WRONG)])
    padded = matmul(5, 3, 2, context=Context(neighbours=(Neighbour("pad", 0, amount=2),)))
    run(tmp_path, worker, [padded])
    accept_all(tmp_path)
    assert [tally.finding.known for tally in run(tmp_path, worker, [Case(OPERATORS["graph"].corners["has_pad"])])] == [
        FILED
    ]


@pytest.mark.parametrize(
    ("holds", "words"),
    [
        (lambda k: k > 8 and k % 8, "the length of the sums (`k`) is at least 9, and 8 does not divide `k`, with each"),
        (lambda k: k > 8 and k % 7 == 2, "partial"),
    ],
)
def test_a_condition_is_told_in_words_and_says_where_it_is_partial(tmp_path, holds, words):
    worker = StandIn([])
    worker.run = lambda case, **_: WRONG if holds(case.features.get("k", 0)) else Outcome("pass")
    (tally, *_) = run(tmp_path, worker, [matmul(3, 51, 3)])
    assert words in condition_of(tally.finding) and ("partial" in condition_of(tally.finding)) == (words == "partial")


def test_a_fault_that_needs_any_second_step_is_one_finding(tmp_path):
    worker, inputs = (
        StandIn([(Condition({"has_maximum": True}), WRONG)]),
        (Parameter("x0", (3,)), Parameter("x1", (3,))),
    )
    worker.run = lambda case, **how: StandIn.run(worker, case, **how) if steps_of(case) > 1 else Outcome("pass")
    after = Instruction(Multiply(), ("t0", "x0")), Instruction(Add(), ("x1", "t0")), Instruction(Tanh(), ("t0",))
    cases = [Case(Graph(inputs, (Instruction(Maximum(), ("x0", "x1")), step), ("t1",))) for step in after]
    (tally,) = run(tmp_path, worker, cases)
    assert tally.count == 3 and tally.finding.rules == (Condition({"has_maximum": True}),)


def test_a_fault_with_a_wider_rule_is_not_the_known_one_if_that_needs_more(tmp_path):
    sharded = (Condition({"has_transpose": True, "sharding": True}), WRONG)
    run(tmp_path, StandIn([sharded]), [Case(OPERATORS["graph"].corners["sharded_step"])])
    accept_all(tmp_path)
    steps = tuple(Instruction(Transpose((1, 0)), (name,)) for name in ("x0", "t0"))
    twice = Graph((Parameter("x0", (2, 3)),), steps, ("t1",))
    faults = [sharded, (Condition({"has_transpose": True, "repeated_kind": True}), WRONG)]
    assert [tally.finding.known for tally in run(tmp_path, StandIn(faults), [Case(twice)])] == [None]


def test_a_program_that_now_spoils_more_results_can_be_accepted_again(tmp_path):
    def is_excused(*results):
        triage = StandIn([]).engine(tmp_path, 0).triage
        outcome = dataclasses.replace(WRONG, wrong_results=results)
        triage.keep_whole(Failure(matmul(1, 9, 1), outcome, is_users=True), "it cannot be reduced", 0)
        accept_all(tmp_path)
        return not triage.has_new

    assert [is_excused(0), is_excused(0), is_excused(0, 1), is_excused(0, 1)] == [False, True, False, True]


@pytest.mark.parametrize(("weak", "is_known"), [(False, True), (True, False)])
def test_a_weak_pass_without_the_trigger_does_not_show_that_a_failure_is_known(tmp_path, weak, is_known):
    worker = StandIn([(LONG_SUM, WRONG)])
    run(tmp_path, worker, [matmul(3, 20, 3)])
    accept_all(tmp_path)
    worker = StandIn([(LONG_SUM, WRONG), (Condition({"op": "dot", "k": {"max": 8}}), Outcome("pass", weak=weak))])
    identity = worker.engine(tmp_path, 0).triage.identity
    assert (not identity.match(Failure(matmul(5, 30, 2), WRONG)).rest) == is_known
