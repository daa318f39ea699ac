"""False alarms on right models of many sizes and scales, and the runs that are not judged in full."""

import argparse
import collections
import dataclasses
import time
import zlib

import jax
import numpy as np

from benchmarks import table
from benchmarks.models.architectures import ARCHITECTURES, Size
from benchmarks.models.checking import Checker, place_of
from benchmarks.models.pretrained import PRETRAINED
from benchmarks.models.programs import Recipe, recipes
from opsuite.results.outcome import Outcome

_GRADES = ("pass", "pass, a result unbounded", "not judged in full", "unstable", "wrong")


@dataclasses.dataclass(frozen=True)
class _Run:
    recipe: Recipe
    grade: str
    remark: str
    cpu_seconds: float


def _varied(recipe: Recipe, seed: int, weights: str | None) -> Recipe:
    rng = np.random.default_rng([seed, zlib.crc32(recipe.name.encode())])
    size = Size(*(int(rng.choice(options)) for options in ((16, 32, 48, 128), (8, 12, 16, 24), (1, 2, 5), (1, 2, 3))))
    gain = 1.0 if weights else float(rng.choice((0.1, 0.5, 1, 1.5)))
    is_first_step = bool(rng.integers(2))
    return dataclasses.replace(recipe, seed=seed, size=size, gain=gain, is_first_step=is_first_step, weights=weights)


def _graded(outcome: Outcome) -> tuple[str, str]:
    if outcome.failed:
        return "unstable" if outcome.verdict == "unstable" else "wrong", f"{place_of(outcome)}: {outcome.summary}"
    if not outcome.passed:
        return "not judged in full", f"{outcome.verdict}: {outcome.summary}"
    if gaps := outcome.inspection.doubt or ", ".join(outcome.inspection.unchecked):
        return "not judged in full", gaps
    if outcome.inspection.result_sensitivity is None:
        return "pass, a result unbounded", "; ".join(outcome.inspection.notes)
    return "pass", ""


def _run(checker: Checker, recipe: Recipe) -> _Run | None:
    if checker.is_late:
        return None
    program = recipe.program()
    start = time.process_time()
    run = _Run(recipe, *_graded(checker.check(program)), time.process_time() - start)
    print(f"{recipe.name}, seed {recipe.seed}: {run.grade} in {run.cpu_seconds:.0f} CPU s {run.remark}", flush=True)
    jax.clear_caches()
    return run


def run(args: argparse.Namespace) -> dict:
    folders = {name: folder for name in PRETRAINED if (folder := getattr(args, name))}
    jobs = [
        _varied(recipe, args.first_seed + number, folders.get(recipe.architecture))
        for number in range(args.seeds)
        for recipe in recipes([*folders, *ARCHITECTURES], args.only)
    ]
    runs = [each for each in Checker.of(args).map(_run, jobs) if each]
    counts = collections.defaultdict(collections.Counter)
    for each in runs:
        counts[each.recipe.architecture][each.grade] += 1
    counts["all"] = collections.Counter(each.grade for each in runs)
    rows = [[name, count.total(), *(count[grade] for grade in _GRADES)] for name, count in counts.items()]
    table.show(["model", "runs", *_GRADES], rows)
    return {"runs": list(map(dataclasses.asdict, runs))}
