"""The share of a default session's compiles that go on repeats, refusals and cases that check little."""

import argparse

from benchmarks import sessions, table
from opsuite.cases.case import Case
from opsuite.results.outcome import Outcome
from opsuite.workers.pool import Pool


def _was_compiled(case: Case, outcome: Outcome) -> bool:
    return outcome.stage in ("compiling", "running") or (outcome.passed and not case.context.mistake)


def run(args: argparse.Namespace) -> dict:
    verdicts = {}
    with Pool(args.settings) as pool:
        cases, steering = sessions.default_search(pool, sessions.default_drawing(pool, 0))
        with sessions.session_on(pool, args.shrink_time, steering=steering, on_verdict=verdicts.__setitem__) as session:
            session.run(cases, args.time or 120)
        compiled = [case for case, outcome in verdicts.items() if _was_compiled(case, outcome)]
        passed = [case for case in compiled if verdicts[case].passed]
        useful = [case for case in passed if case.plan.reference.output.type.size and not verdicts[case].weak]
        programs = pool.map(
            lambda worker, case: (worker.modules(case).stablehlo or case.id, case.context.eager), useful
        )
    wasted = {
        "same program again": len(programs) - len(set(programs)),
        "same fault again": sum(tally.count - 1 for tally in session.ledger.tallies.values()),
        "refused": sum(verdicts[case].verdict == "unsupported" for case in compiled),
        "empty or weak": len(passed) - len(useful),
    }
    wasted["in all"] = sum(wasted.values())
    rows = [[name, count, f"{count / max(1, len(compiled)):.1%}"] for name, count in wasted.items()]
    table.show([f"of {len(compiled)} compiles", "count", "share"], rows)
    return {"compiles": len(compiled), **wasted}
