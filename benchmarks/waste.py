"""The share of a default session's compiles that go on repeats, refusals and cases that check little."""

import argparse

from benchmarks import sessions, table
from opsuite.cases.case import Case
from opsuite.protocol.requests import Lower
from opsuite.results.outcome import Outcome
from opsuite.sources.search import Search


def _was_compiled(case: Case, outcome: Outcome) -> bool:
    return outcome.stage in ("compiling", "running") or (outcome.passed and not case.context.mistake)


def run(args: argparse.Namespace) -> dict:
    verdicts = {}
    with sessions.engine_on(args.settings, args.shrink_time) as engine:
        engine.on_verdict = verdicts.__setitem__
        summary = sessions.completed(engine, Search(seed=0, seconds=args.time or 120))
        compiled = [case for case, outcome in verdicts.items() if _was_compiled(case, outcome)]
        passed = [case for case in compiled if verdicts[case].passed]
        useful = [case for case in passed if case.plan.reference.output.type.size and not verdicts[case].weak]
        modules = engine.pool.map(engine.pool.ask, map(Lower, useful))
    programs = [(each.stablehlo or case.id, case.context.eager) for case, each in zip(useful, modules)]
    wasted = {
        "same program again": len(programs) - len(set(programs)),
        "same fault again": sum(seen.count - 1 for seen in summary.findings),
        "refused": sum(verdicts[case].verdict == "unsupported" for case in compiled),
        "empty or weak": len(passed) - len(useful),
    }
    wasted["in all"] = sum(wasted.values())
    rows = [[name, count, f"{count / max(1, len(compiled)):.1%}"] for name, count in wasted.items()]
    table.show([f"of {len(compiled)} compiles", "count", "share"], rows)
    return {"compiles": len(compiled), **wasted}
