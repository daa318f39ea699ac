"""Seconds until a search of graphs meets each fault that is planted in JAX's lowering.

A failure counts only if the same case passes in a process where nothing is planted.
"""

import argparse
import dataclasses
import os
import re
import threading
from pathlib import Path

from benchmarks import faults, hunt, table
from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.workers.worker import Worker

_SETS, _IN_A_SET = ("first", "second"), 15
NAMES = [f"{name}/{number}" for name in _SETS for number in range(_IN_A_SET)]
TARGET = Path(__file__).parent / "planted_lowerings/target.py"


def in_graphs(name: str, seed: int, args: argparse.Namespace) -> dict:
    os.environ["PLANTED_LOWERING"] = name
    clean, lock = Worker(args.settings, 0), threading.Lock()

    def passes_unplanted(_: Worker, case: Case) -> bool:
        with lock:
            return clean.run(case).passed

    try:
        settings = dataclasses.replace(args.settings, target=str(TARGET))
        return hunt.search(settings, seed, args.time or 120, args.shrink_time, passes_unplanted, Domain(ops=["graph"]))
    finally:
        clean.close()


def run(args: argparse.Namespace) -> dict:
    keys = [(name, seed) for name in NAMES if re.search(args.only, name) for seed in range(args.seeds)]
    runs = hunt.each(in_graphs, keys, args)
    table.show(["fault", "cases", "s"], [[run["name"], *faults.cells([run])] for run in runs])
    by_set = {name: [run for run in runs if run["name"].startswith(name)] for name in _SETS}
    summaries = {name: faults.summary(own) for name, own in by_set.items() if own}
    print()
    table.show(["", *faults.summary(runs)], [[name, *summary.values()] for name, summary in summaries.items()])
    return {"summary": summaries, "runs": runs}
