"""How the time and the memory of judging a model grow at ten times its depth, and ten times its loop's length."""

import argparse
import dataclasses
import re
import resource
import time

from benchmarks import table
from benchmarks.models.architectures import Size
from benchmarks.models.checking import Checker
from benchmarks.models.programs import Recipe

_PAIRS = {
    "unrolled layers": ("vit", Size(width=128, length=32, depth=4), Size(width=128, length=32, depth=40)),
    "layers under scan": ("decoder", Size(width=128, length=64, depth=9), Size(width=128, length=64, depth=99)),
    "turns of a loop": ("lstm", Size(width=128, length=200, batch=8), Size(width=128, length=2000, batch=8)),
}


@dataclasses.dataclass(frozen=True)
class _Cost:
    verdict: str
    cpu_seconds: float
    megabytes: float
    """By which the check raises the peak of its process."""


def _peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _cost(checker: Checker, recipe: Recipe) -> _Cost:
    checker.check(Recipe("lstm").program())  # What is paid only once would flatter the ratios.
    before = _peak()
    program = recipe.program()
    start = time.process_time()
    outcome = checker.check(program)
    return _Cost(outcome.verdict, time.process_time() - start, _peak() - before)


def run(args: argparse.Namespace) -> dict:
    pairs = {name: pair for name, pair in _PAIRS.items() if re.search(args.only, name)}
    jobs = [Recipe(architecture, size=size) for architecture, *sizes in pairs.values() for size in sizes]
    costs = Checker.of(args).map(_cost, jobs, fresh=True)
    rows = [
        {
            "ten times the": name,
            "verdicts": f"{small.verdict}, {large.verdict}",
            "CPU s before": small.cpu_seconds,
            "CPU s after": large.cpu_seconds,
            "time ratio": large.cpu_seconds / small.cpu_seconds,
            "MB before": small.megabytes,
            "MB after": large.megabytes,
            "memory ratio": large.megabytes / max(small.megabytes, 1),
        }
        for name, small, large in zip(pairs, costs[::2], costs[1::2])
    ]
    if rows:
        table.show(list(rows[0]), [list(row.values()) for row in rows])
    return {"pairs": rows}
