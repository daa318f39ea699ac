"""The stage at fault and the workaround, on a stand-in compiler that fails unless one option is given."""

import pytest
from core_tools import matmul
from stand_in import StandIn

from opsuite.database.finding import Finding
from opsuite.protocol.requests import Pass, Pinpoint
from opsuite.results.outcome import Outcome, Trace
from opsuite.triage.blame import blame
from opsuite.triage.trials import Trials

WRONG = Outcome("wrong", "w", "wrong values", stage="running")
ABORT = Outcome("crash", "SIGABRT", "check failed", stage="compiling")
REJECTED = Outcome("error", "hlo verifier", "hlo verifier", stage="compiling", trace=Trace("Failed after cse"))
NO_ALGSIMP, UNOPTIMISED = {"xla_disable_hlo_passes": "algsimp"}, {"xla_backend_optimization_level": 0}


class Compiler(StandIn):
    def __init__(self, outcome, cure=None, found=None):
        super().__init__([])
        self.outcome = outcome
        self.cure = cure
        self.found = found or Pinpoint()

    def run(self, case, options, **_):
        return Outcome("pass") if self.cure and self.cure.items() <= options.items() else self.outcome

    def passes(self):
        return Pass("algsimp", "cse"), Pass("cse", "fusion")

    def pinpoint(self):
        return self.found


def blamed(compiler, seconds=300):
    finding = Finding.first_seen(matmul(2, 2, 2), compiler.outcome, "cpu", None)
    return blame(finding, Trials(compiler.pool(), seconds, None))


@pytest.mark.parametrize(
    ("compiler", "stage", "culprit", "workaround"),
    [
        (Compiler(WRONG, NO_ALGSIMP), "pass", "algsimp", NO_ALGSIMP),
        (Compiler(WRONG, UNOPTIMISED), "code generation", None, UNOPTIMISED),
        (Compiler(WRONG), "unknown", None, None),
        # The evaluation of each pass counts for more than an option that happens to help.
        (Compiler(WRONG, NO_ALGSIMP, Pinpoint("pass", "cse")), "pass", "cse", NO_ALGSIMP),
        (Compiler(WRONG, found=Pinpoint("pass", "spmd-partitioning")), "partitioning", "spmd-partitioning", None),
        (Compiler(WRONG, found=Pinpoint("tracing")), "tracing", None, None),
        (Compiler(ABORT), "pass", "fusion", None),
        (Compiler(REJECTED), "pass", "cse", None),
        # It passes under any options at all, so no one of them is a workaround.
        (Compiler(WRONG, {"xla_disable_hlo_passes": ""}), "unknown", None, None),
    ],
)
def test_the_stage_the_pass_and_the_workaround(compiler, stage, culprit, workaround):
    result = blamed(compiler)
    assert (result.stage, result.pass_, result.workaround) == (stage, culprit, workaround)
    assert result.evaluated == (compiler.found.stage != "unknown")


def test_nothing_is_blamed_without_time_to_look():
    assert blamed(Compiler(WRONG, NO_ALGSIMP), seconds=0) is None
