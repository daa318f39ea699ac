"""Entries on several backends, their earlier names, their reports, and variants that only their cause gives away."""

import dataclasses
import re

import pytest
from core_tools import matmul
from stand_in import StandIn
from test_triage import FILED, WRONG, run, stored, wrong

from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.cases.context import Context, Placement, Sharding
from opsuite.cli.main import main
from opsuite.database import catalogue
from opsuite.database.finding import Blame, Elsewhere, Known
from opsuite.database.store import Database
from opsuite.ops.graph.geometry import Graph
from opsuite.program.block import Instruction, Parameter
from opsuite.protocol.requests import Modules, Pinpoint
from opsuite.results.outcome import Outcome
from opsuite.steps.arithmetic import Add, Multiply
from opsuite.triage import ledger
from opsuite.triage.examination import Examination
from opsuite.triage.failure import Failure
from opsuite.triage.filing import markdown
from opsuite.triage.identity import Identity
from opsuite.triage.reporting import files_of_entry
from opsuite.triage.triage import Triage

HALF = Condition({"uses_half": True})
NO_ALGSIMP = {"xla_disable_hlo_passes": "algsimp"}
IN_ALGSIMP = Pinpoint("pass", "algsimp")


def graph(step, dtype="bfloat16"):
    inputs = Parameter("x0", (3,), dtype), Parameter("x1", (3,), dtype)
    return Case(Graph(inputs, (Instruction(step, ("x0", "x1")),), ("t0",)))


class Compiler(StandIn):
    """Its faults are gone under the options `cure`."""

    def __init__(self, faults, cure=NO_ALGSIMP, found=IN_ALGSIMP):
        super().__init__(faults)
        self.cure = cure
        self.found = found

    def run(self, case, options=None, **how):
        return Outcome("pass") if options == self.cure else super().run(case, **how)

    def pinpoint(self):
        return self.found


def product_fault(workaround=NO_ALGSIMP, dtype="bfloat16", **fields):
    blame = Blame("pass", "the XLA pass algsimp", "algsimp", workaround)
    return stored(graph(Multiply(), dtype), {"has_multiply": True}, blame=blame, **fields)


def matched(tmp_path, monkeypatch, compiler, case, entry):
    entry = dataclasses.replace(entry, id="shipped", known=Known("old", catalogue="shipped"))
    monkeypatch.setattr(ledger, "catalogue", lambda: (entry,))
    with compiler.pool() as pool:
        return not Identity(pool, compiler.ledger(tmp_path)).match(Failure(case, compiler.run(case))).rest


def test_a_variant_that_meets_no_rule_is_known_by_its_cause(tmp_path, monkeypatch):
    assert matched(tmp_path, monkeypatch, Compiler([(HALF, WRONG)]), matmul(2, 1, 2, "bf16"), product_fault())


UNOPTIMISED = {"xla_backend_optimization_level": 0}
ANY_DOT = Condition({"op": "dot"})
SECOND_FAULTS = {
    "another workaround": (Compiler([(HALF, WRONG)], cure={"other": 1}), matmul(2, 1, 2, "bf16"), product_fault()),
    "another pass": (
        Compiler([(HALF, WRONG)], found=Pinpoint("pass", "cse")),
        matmul(2, 1, 2, "bf16"),
        product_fault(),
    ),
    "another step": (Compiler([(HALF, WRONG)]), graph(Add()), product_fault()),
    "another dtype": (Compiler([(HALF, WRONG)]), matmul(2, 1, 2, "f16"), product_fault()),
    "any dtype": (Compiler([(HALF, WRONG), (ANY_DOT, WRONG)]), matmul(2, 1, 2, "bf16"), product_fault()),
    "other values": (Compiler([(ANY_DOT, wrong("zero")), (HALF, WRONG)]), matmul(2, 1, 2, "bf16"), product_fault()),
    "a cure for all": (Compiler([(HALF, WRONG)], UNOPTIMISED), matmul(2, 1, 2, "bf16"), product_fault(UNOPTIMISED)),
    "a plain step": (Compiler([(Condition(), WRONG)]), matmul(2, 1, 2), product_fault(dtype="float32")),
    "the first is gone": (
        Compiler([(Condition({"op": "dot", "uses_half": True}), WRONG)]),
        matmul(2, 1, 2, "bf16"),
        product_fault(),
    ),
}


@pytest.mark.parametrize("name", SECOND_FAULTS)
def test_a_cause_hides_no_second_fault(tmp_path, monkeypatch, name):
    assert not matched(tmp_path, monkeypatch, *SECOND_FAULTS[name])


@pytest.mark.parametrize(("known", "findings"), [(None, 1), (FILED, 2)])
def test_a_cause_joins_open_findings_but_widens_nothing_that_a_user_accepted(tmp_path, monkeypatch, known, findings):
    monkeypatch.setenv("OPSUITE_NO_CATALOGUE", "1")
    monkeypatch.setattr(Examination, "reported", lambda self, finding: finding)
    Database(tmp_path).save(product_fault(known=known))
    run(tmp_path, Compiler([(HALF, WRONG)]), [matmul(2, 1, 2, "bf16")], shrink_seconds=0)
    assert len(Database(tmp_path).findings()) == findings


def test_an_entry_has_its_own_rules_on_each_backend_and_keeps_what_was_accepted_under_an_old_name(
    tmp_path, monkeypatch
):
    long_sum = Condition({"op": "dot", "k": {"min": 9}})
    old = stored(matmul(1, 9, 1), long_sum.needs)
    on_gpu = Elsewhere(backend="gpu", case=old.case, outcome=old.outcome, rules=old.rules)
    entry = stored(matmul(1, 1, 1, "bf16"), HALF.needs, id="new", known=Known("n", catalogue="new"), merged=("old",))
    entry = dataclasses.replace(entry, elsewhere=(on_gpu,))
    monkeypatch.setattr(ledger, "catalogue", lambda: (entry,))
    accepted = Known("mine", catalogue="old", accepted=True)
    Database(tmp_path).save(dataclasses.replace(old, id="old", backend="gpu", rules=(), known=accepted))

    def triaged(backend):
        worker = StandIn([(long_sum, WRONG), (HALF, WRONG)], backend=backend)
        with worker.pool() as pool:
            failure = Failure(matmul(2, 20, 2), worker.run(matmul(2, 20, 2)), is_users=True)
            triage = Triage(pool, worker.ledger(tmp_path), 0)
            ticket = triage.note(failure)
            return ticket.findings, triage.new_in(ticket), len(triage.pending)

    assert triaged("gpu") == ({"old"}, [], 0) and triaged("cpu") == (set(), [], 1)


@pytest.mark.parametrize("shows_here", [True, False])
def test_an_entry_of_another_backend_counts_only_where_its_own_case_fails_alike(tmp_path, monkeypatch, shows_here):
    own = matmul(1, 1, 1, "bf16")
    entry = stored(own, HALF.needs, id="entry", known=Known("n", catalogue="entry"))
    entry = dataclasses.replace(entry, outcome=StandIn([(HALF, WRONG)]).run(own))
    monkeypatch.setattr(ledger, "catalogue", lambda: (entry,))
    fault = HALF if shows_here else Condition({**HALF.needs, "k": {"min": 9}})
    worker = StandIn([(fault, WRONG)], backend="gpu")
    with worker.pool() as pool:
        case = matmul(2, 20, 2, "bf16")
        ticket = Triage(pool, worker.ledger(tmp_path), 0).note(Failure(case, worker.run(case)))
    assert ticket.findings == ({"entry-gpu"} if shows_here else set())


def test_explain_writes_the_report_of_an_entry_under_any_name_that_it_has_had(tmp_path, capsys):
    assert main(["explain", "gpu-narrow-sort", "--backend", "gpu", "--db", str(tmp_path)]) == 0
    report = tmp_path / "reports/2-bit-sort/report.md"
    assert str(report) in capsys.readouterr().out and not Database(tmp_path).findings()
    assert report.read_text().startswith("# `lax.sort`: ") and "H200" in report.read_text()
    assert "!= 'cpu'" in report.with_name("repro.py").read_text()


def test_the_report_of_each_entry_is_free_of_our_notation_and_cites_its_promise():
    for entry in catalogue.shipped():
        report = files_of_entry(entry)["report.md"]
        assert entry.case.name not in report and not re.search(r" has_\w+|fill\)|the neighbour ", report), entry.id
        assert (entry.known.promise or "")[1:30] in report.replace("\\", ""), entry.id


SHARDED = Context(sharding=Sharding(splits=(Placement(),)))
IN_A_PASS = Blame("pass", "a pass", "algsimp")


@pytest.mark.parametrize(
    ("context", "outcome", "blame", "is_offered"),
    [
        (Context(), WRONG, IN_A_PASS, True),
        (Context(), Outcome("crash", "abort", stage="compiling"), None, True),
        (Context(), Outcome("error", "TypeError", stage="tracing"), None, False),
        (SHARDED, WRONG, IN_A_PASS, False),
        (Context(), WRONG, Blame("tracing", "JAX"), False),
        (Context(), WRONG, Blame("pass", "a pass", "constant_folding"), False),
        (Context(), wrong("NaN lost", in_range=False), IN_A_PASS, False),
    ],
)
def test_a_report_offers_xla_s_tool_only_where_that_can_fail(context, outcome, blame, is_offered):
    finding = stored(matmul(2, 2, 2, context=context), {}, outcome, blame=blame)
    report = markdown(finding, StandIn([]).environment(), "", Modules(hlo="HloModule m"))
    assert "`lax.dot_general`" in report.partition("\n")[0] and ("run_hlo_module" in report) == is_offered
    assert ("stablehlo/spec#dot_general" in report) == (outcome.verdict == "wrong")
