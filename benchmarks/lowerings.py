"""Seconds until a search of graphs meets each fault that is planted in JAX's lowering.

A failure counts only if the same case passes in a process where nothing is planted.
"""

import argparse
import dataclasses
import os
import re
from pathlib import Path

from benchmarks import faults, hunt, sessions, table
from opsuite.cases.domain import Domain
from opsuite.sources.search import Search
from opsuite.workers.pool import WorkerPool

_SETS = ("first", "second", "third", "fourth")
_IN_A_SET = 15
NAMES = [f"{name}/{number}" for name in _SETS for number in range(_IN_A_SET)]
TARGET = Path(__file__).parent / "planted_lowerings/target.py"


def in_graphs(name: str, seed: int, args: argparse.Namespace) -> dict:
    os.environ["PLANTED_LOWERING"] = name
    source = Search(seed=seed, wanted=Domain(ops=["graph"]), seconds=args.time or 120)
    settings = sessions.with_target(args.settings, TARGET)
    with WorkerPool(dataclasses.replace(args.settings, workers=1)) as clean:
        return hunt.search(settings, source, args.shrink_time, lambda _, case: clean.run(case).passed)


def run(args: argparse.Namespace) -> dict:
    keys = [(name, seed) for name in NAMES if re.search(args.only, name) for seed in range(args.seeds)]
    runs = hunt.each(in_graphs, keys, args)
    table.show(["fault", "cases", "s"], [[run["name"], *faults.cells([run])] for run in runs])
    by_set = {name: [run for run in runs if run["name"].startswith(name)] for name in _SETS}
    summaries = {name: faults.summary(own) for name, own in by_set.items() if own}
    print()
    table.show(["", *faults.summary(runs)], [[name, *summary.values()] for name, summary in summaries.items()])
    return {"summary": summaries, "runs": runs}
