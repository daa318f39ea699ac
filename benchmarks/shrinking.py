"""Seconds to shrink each planted fault, the size reached, and whether the stated condition is right.

Agreement is the number of drawn cases that meet both the stated condition and `NEEDS`, over the number that meet
either. Cases that meet neither do not count, or any two narrow conditions would agree.
"""

import argparse
import functools
import statistics
import time

from benchmarks import catalogue, hunt, sessions, table
from opsuite.cases.case import Case
from opsuite.cases.condition import Condition
from opsuite.cases.domain import Domain
from opsuite.database.finding import Finding
from opsuite.program.choices import Choices
from opsuite.program.features import Features
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.drawing import draw_case
from opsuite.triage.examination import Examination

_RIGHT = 0.9


def shrink(name: str, seed: int, found: dict, args: argparse.Namespace) -> dict:
    """As a session does it: shrinking and stating the condition share `--shrink-time`."""
    op = catalogue.needs(name).needs["op"]
    if found["op"] != op:
        # A vendor operator that lowers to the faulty one has other features, of which NEEDS says nothing.
        again = hunt.by_opsuite(name, seed, args, within=Domain(ops=[op]))
        found = again.get("case", found)
    case = Case.from_json(found)
    settings = hunt.settings_for(name, args)
    with sessions.engine_on(settings, args.shrink_time) as engine:
        pool = engine.pool
        outcome, *_ = pool.map(pool.run, [case] * len(pool))  # Starts every worker.
        if not outcome.failed:
            return {"seconds": 0.0, "flaky": True}
        start = time.monotonic()
        examination = Examination(pool, engine.ledger, engine.triage.identity, args.shrink_time, settings.target)
        finding = examination.shrunk(Finding.first_seen(case, outcome, args.backend, settings.target.label))
        return {
            "seconds": time.monotonic() - start,
            "minimal": finding.shrunk == "fully",
            "exact": finding.variation.exact,
            "elements_before": _elements(case),
            "elements": _elements(finding.case),
            "case": finding.case.to_json(),
            "condition": finding.conditions[0].to_json() if finding.conditions else {},
        }


def _elements(case: Case) -> int:
    program = case.plan.reference
    return program.output.type.size + sum(spec.type.size for spec in program.inputs.values())


@functools.cache
def _drawn(op: str, count: int) -> list[Features]:
    domain = Domain(ops=[op])
    cases = (draw_case(Choices.seeded("agreement", index), domain, Bounds()) for index in range(count))
    return [case.features for case in cases if case and not case.context.mistake]


def agreement(stated: Condition, true: Condition, shrunk: Case, count: int) -> float:
    """Empty cases count only for a fault that shows on one."""
    drawn = [f for f in _drawn(shrunk.op, count) if shrunk.features.get("any_empty") or not f.get("any_empty")]
    pairs = [(stated.holds(features), true.holds(features)) for features in (shrunk.features, *drawn)]
    return sum(map(all, pairs)) / max(1, sum(map(any, pairs)))


def run(args: argparse.Namespace) -> dict:
    searches = hunt.searches(args)
    tried = hunt.each(shrink, [(s["name"], s["seed"], s["case"]) for s in searches if s["found"]], args)
    runs = [run for run in tried if "flaky" not in run]
    print(f"Of {len(searches)} searches, {len(tried)} found their fault, and {len(runs)} of those failed again.")
    if not runs:
        return {"runs": []}
    for run in runs:
        conditions = Condition(run["condition"]), catalogue.needs(run["name"])
        run["agreement"] = agreement(*conditions, Case.from_json(run["case"]), args.cases or 5000)
    columns = {
        "seconds": "seconds",
        "elements found": "elements_before",
        "shrunk": "elements",
        "agreement": "agreement",
    }
    medians = {key: statistics.median(run[key] for run in runs) for key in columns.values()}
    rows = [[run["name"] + ("" if run["minimal"] else " (partly)"), *map(run.get, medians)] for run in runs]
    table.show(["fault", *columns], [*rows, ["median", *medians.values()]])
    for run in (run for run in runs if run["agreement"] < 1):
        print(f"\n{run['name']}, agreement {run['agreement']:.2f}: {Case.from_json(run['case']).name}")
        partial = "" if run["exact"] else " (partial)"
        print(f"  stated: {Condition(run['condition'])}{partial}\n  true:   {catalogue.needs(run['name'])}")
    right = sum(run["agreement"] >= _RIGHT for run in runs)
    print(f"\nThe condition is right (agreement of {_RIGHT} or more) for {right} of {len(runs)}.")
    misleading = sum(run["agreement"] < _RIGHT and run["exact"] for run in runs)
    print(f"Of the others, {len(runs) - right - misleading} say that they are partial and {misleading} do not.")
    return {"median": medians, "right": right, "misleading": misleading, "runs": runs}
