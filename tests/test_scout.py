"""Tracing many cases to find those that take a rare branch of a target."""

import json
import sys
import types

import pytest
from core_tools import environment, matmul, opsuite, write_target

from opsuite.cases.domain import Domain
from opsuite.runner.environment import Info
from opsuite.runner.settings import Settings
from opsuite.runner.worker import Worker
from opsuite.session.candidates import Drawing
from opsuite.session.scout import Scout
from opsuite.session.search import scout_for

pytestmark = pytest.mark.skipif(sys.version_info < (3, 12), reason="branches are watched through sys.monitoring")
DOTS = Drawing(Domain(ops=["dot"]), 0)


def test_branches_are_those_of_the_targets_own_code(tmp_path):
    body = """
        if k == 3:
            y = y + 0
        if k == 4:
            raise ValueError("no")
        if k == 5:
            os.abort()
    """
    target = write_target(tmp_path, body)
    with Worker(Settings(target=target)) as worker:
        two, three, four, five, six = (worker.branches(matmul(2, k, 2)) for k in range(2, 7))
    own = lambda branches: {branch for branch in branches if branch.startswith(target)}
    assert own(two) == own(six) and own(three) - own(two) and own(four) - own(two)
    assert five is None and not any("/jax/" in branch for branch in two)


def test_the_scout_picks_a_rare_branch_alone_and_then_in_a_context():
    is_rare = lambda case: case.dtype == "uint16"
    worker, scout, picks = types.SimpleNamespace(branches=lambda case: frozenset([str(is_rare(case))])), Scout(DOTS), []
    for _ in range(2000):
        picks += filter(None, [scout.turn(worker)])
        if picks[1:] and picks[-1].kinds:
            break
    assert 2 <= len(picks) < 10 and picks[-1].kinds and all(map(is_rare, picks))


def test_the_scout_picks_nothing_from_common_branches_and_at_once_what_ends_the_process():
    assert Scout(DOTS).turn(types.SimpleNamespace(branches=lambda case: frozenset(["always"]))) is None
    assert Scout(DOTS).turn(types.SimpleNamespace(branches=lambda case: None)).op == "dot"


def test_only_a_target_of_python_functions_is_scouted():
    provides = lambda *names: scout_for(Info(environment(), names), DOTS)
    assert provides("dot_general") and not provides() and not provides("run_stablehlo")


def test_fuzz_scouts_a_target_unless_its_cases_are_counted(tmp_path):
    def traced_and_checked(*limit):
        target = write_target(tmp_path, "open('calls', 'a').write('.')")
        (tmp_path / "calls").write_text("")
        options = "--target", target, "--op", "dot", "--dtype", "f32", "--context", "none", "--json", "out.json"
        assert opsuite("fuzz", *limit, *options, cwd=tmp_path)[0] == 0
        return len((tmp_path / "calls").read_text()), json.loads((tmp_path / "out.json").read_text())["cases"]

    traced, checked = traced_and_checked("--time", 8)
    assert traced > checked and traced_and_checked("--cases", 4) == (4, 4)
