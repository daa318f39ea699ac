"""Cases and seconds to the first finding of each planted fault.

A miss counts as the whole time limit, so a figure marked `>` is a lower bound.
"""

import argparse
import statistics

from benchmarks import catalogue, hunt, table


def cells(runs: list[dict]) -> list[str | None]:
    if not runs:
        return [None, None]
    cases, seconds = (statistics.mean(run[key] for run in runs) for key in ("cases", "seconds"))
    mark = "" if all(run["found"] for run in runs) else ">"
    return [f"{mark}{cases:.0f}", f"{mark}{seconds:.1f}"]


def summary(runs: list[dict]) -> dict:
    seconds, cases = ([float(run[key]) for run in runs] for key in ("seconds", "cases"))
    return {
        "searches": len(runs),
        "misses": sum(not run["found"] for run in runs),
        "median s": statistics.median(seconds),
        "mean s": statistics.mean(seconds),
        "median cases": statistics.median(cases),
        "mean cases": statistics.mean(cases),
    }


def run(args: argparse.Namespace) -> dict:
    runs = {"opsuite": hunt.searches(args)}
    keys = [(run["name"], run["seed"]) for run in runs["opsuite"]]
    shared = [key for key in keys if catalogue.needs(key[0]).needs["op"] in hunt.HAND_WRITTEN_OPS]
    if args.unguided:
        runs["unguided"] = hunt.each(hunt.unguided, keys, args)
    if args.baseline_time and shared:
        runs["hand-written"] = hunt.each(hunt.by_hand, shared, args)
    rows = [
        [name, *(cell for all_runs in runs.values() for cell in cells([r for r in all_runs if r["name"] == name]))]
        for name in catalogue.names(args.only)
    ]
    table.show(["fault", *(word for label in runs for word in (f"{label}: cases", "s"))], rows)
    summaries = {label: summary(all_runs) for label, all_runs in runs.items()}
    if "hand-written" in runs and shared != keys:
        summaries["opsuite on those"] = summary([r for r in runs["opsuite"] if (r["name"], r["seed"]) in shared])
    print()
    table.show(["", *summaries["opsuite"]], [[label, *each.values()] for label, each in summaries.items()])
    return {"summary": summaries, "runs": runs}
