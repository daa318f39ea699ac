"""The share of faults in one operation of a model that are caught and put on their line, beside two usual tests."""

import argparse
import dataclasses
import re
import zlib

import jax
import numpy as np

from benchmarks import table
from benchmarks.models import plants
from benchmarks.models.architectures import ARCHITECTURES
from benchmarks.models.checking import Checker, place_of
from benchmarks.models.programs import DTYPES, Program, Recipe, recipes

_WIDER = {"float32": "float64", "bfloat16": "float32"}


@dataclasses.dataclass(frozen=True)
class _Job:
    recipe: Recipe
    most_plants: int | None
    kind: str


@dataclasses.dataclass(frozen=True)
class _Trial:
    recipe: Recipe
    plant: plants.Plant
    verdict: str
    place: str
    fails_allclose: bool
    fails_twice_eager: bool

    @property
    def is_caught(self) -> bool:
        return self.verdict == "wrong"

    @property
    def is_placed(self) -> bool:
        return self.is_caught and self.place.partition(", ")[0] == self.plant.site.line


@dataclasses.dataclass(frozen=True)
class _Series:
    """The plants in one program."""

    trials: list[_Trial]
    silent: int
    """How many changed no bit of the results."""
    fails_allclose: bool
    """Without a fault, as is the next."""
    fails_twice_eager: bool


@dataclasses.dataclass(frozen=True)
class _UsualTests:
    eager: list[np.ndarray]
    reference: list[np.ndarray]

    @classmethod
    def of(cls, recipe: Recipe, program: Program) -> "_UsualTests":
        eager = _floats(program.function(*program.args))
        with jax.enable_x64(recipe.dtype == "float32"), jax.default_matmul_precision("highest"):
            return cls(eager, _compiled(recipe.program(_WIDER[recipe.dtype])))

    def fails_allclose(self, results: list[np.ndarray]) -> bool:
        return not all(np.allclose(got, eager, rtol=1e-2, atol=1e-2) for got, eager in zip(results, self.eager))

    def fails_twice_eager(self, results: list[np.ndarray]) -> bool:
        triples = zip(results, self.eager, self.reference)
        return not all(
            np.linalg.norm(got - exact) <= 2 * np.linalg.norm(eager - exact) for got, eager, exact in triples
        )


def _floats(results: object) -> list[np.ndarray]:
    return [np.asarray(result, np.float64) for result in jax.tree.leaves(results)]


def _compiled(program: Program) -> list[np.ndarray]:
    """Compiled anew."""
    return _floats(jax.jit(lambda *args: program.function(*args))(*program.args))


def _series(checker: Checker, job: _Job) -> _Series | None:
    if checker.is_late:
        return None
    recipe = job.recipe
    program = recipe.program()
    program = Program(program.function, jax.device_put(program.args))
    usual = _UsualTests.of(recipe, program)
    with plants.planted(None):
        right = _compiled(program)
    module = jax.jit(program.function).lower(*program.args).compiler_ir()
    rng = np.random.default_rng([recipe.seed, zlib.crc32(recipe.name.encode())])
    drawn = [plant for plant in plants.drawn(module, rng) if re.search(job.kind, plant.kind)]
    if checker.settings.kind == "gpu":  # There TF32 is what the default precision means.
        drawn = [plant for plant in drawn if plant.kind != plants.TF32]
    trials = []
    silent = 0
    for plant in drawn[: job.most_plants]:
        if checker.is_late:
            break
        about = f"{recipe.name}, seed {recipe.seed}: {plant.kind}, {plant.site.operation} at {plant.site.line}"
        with plants.planted(plant):
            results = _compiled(program)
        if all(map(np.array_equal, results, right)):
            silent += 1
            print(f"{about}: changes nothing", flush=True)
            continue
        with plants.planted(plant):
            outcome = checker.check(program)
        failures = usual.fails_allclose(results), usual.fails_twice_eager(results)
        trial = _Trial(recipe, plant, outcome.verdict, place_of(outcome), *failures)
        trials.append(trial)
        grade = "placed" if trial.is_placed else "MISPLACED" if trial.is_caught else "MISSED"
        print(f"{about}: {grade} ({trial.verdict} {trial.place}); the usual tests fail: {failures}", flush=True)
    jax.clear_caches()
    return _Series(trials, silent, usual.fails_allclose(right), usual.fails_twice_eager(right))


def _row(name: str, trials: list[_Trial]) -> list:
    marks = [(each.is_caught, each.is_placed, each.fails_allclose, each.fails_twice_eager) for each in trials]
    return [name, len(trials), *map(float, 100 * np.mean(marks, axis=0))]


def run(args: argparse.Namespace) -> dict:
    jobs = [
        _Job(dataclasses.replace(recipe, seed=args.first_seed + number), args.plants, args.kind)
        for number in range(args.seeds)
        for recipe in recipes(ARCHITECTURES, args.only)
    ]
    series = [each for each in Checker.of(args).map(_series, jobs) if each]
    trials = [trial for each in series for trial in each.trials]
    groups = {
        f"{dtype}: {kind}": [each for each in trials if each.recipe.dtype == dtype and kind in (each.plant.kind, "all")]
        for dtype in DTYPES
        for kind in (*plants.KINDS, "all")
    }
    rows = [_row(name, group) for name, group in (groups | {"all": trials}).items() if group]
    table.show(["fault", "planted", "% caught", "% on their line", "% by allclose", "% by twice eager's error"], rows)
    print(f"{sum(each.silent for each in series)} more changed no bit of the results.")
    print(
        f"Of the {len(series)} programs without a fault, {sum(each.fails_allclose for each in series)} fail allclose "
        f"and {sum(each.fails_twice_eager for each in series)} have more than twice eager's error."
    )
    return {"programs": list(map(dataclasses.asdict, series))}
