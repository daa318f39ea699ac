"""Draws the routines of linear algebra."""

import math
from typing import Any

from opsuite.cases.case import Case
from opsuite.cases.condition import meets
from opsuite.cases.context import Context, Transform
from opsuite.errors import require
from opsuite.ops.linalg.geometry import ALGORITHMS, OF_ONE_SIZE, ROUTINES, WITH_REFLECTORS, Linalg, options_of
from opsuite.program.step import KINDS
from opsuite.strategies.sketch import Sketch

_WEIGHTS = {"cholesky": 10, "triangular_solve": 12, "lu": 10, "qr": 12, "eigh": 12, "svd": 14, "eig": 8}
_WEIGHTS |= {"tridiagonal_solve": 6, "qdwh": 1, "cholesky_update": 2, "lu_pivots_to_permutation": 2}
_DTYPES = {"float32": 10, "float64": 4, "complex64": 5, "complex128": 2, "float16": 1, "bfloat16": 1, "int32": 1}
_WITH_ROUND_TRIP = ("cholesky", "lu", "qr", "eigh", "svd", "eig")
# Each platform refuses the others' algorithms, so those are seldom drawn. For an unknown one, none is.
_ELSEWHERE = {
    "cpu": ("jacobi", "polar", "qdwh", "cusolver"),
    "gpu": ("qdwh", "divide_and_conquer"),
}
# On a CPU, JAX unrolls a branch and two rotations for each row.
_LONGEST_UPDATE = 20
# A GPU takes each matrix of these by itself, which costs as much as so many multiplications.
_OVERHEADS = {"svd": 3000, "eig": 10_000}


def draw(sketch: Sketch) -> Case:
    choices, domain = sketch.choices, sketch.domain
    weights = {
        name: _WEIGHTS.get(name, 3)
        for name in ROUTINES
        if meets(domain.where.get("routine", name), name) and set(KINDS[name].takes) & set(domain.dtypes)  # type: ignore[attr-defined]
    }
    require(weights, "no routine is allowed")
    routine = choices.weighted(weights)
    kind: Any = KINDS[routine]
    dtype = sketch.dtype_from({name: _DTYPES[name] for name in kind.takes})
    options = _options(sketch, routine)
    round_trip = routine in _WITH_ROUND_TRIP and not options.keys() & {"skip_first", "skip_last"} and choices.chance(25)
    is_square = routine not in OF_ONE_SIZE and choices.chance(30)
    ranks = {0: 5, 1: 4, 2: 1} if kind.takes_batch else {0: 1}
    batch = [
        sketch.size() if choices.chance(30) else sketch.clamp(choices.integer(1, 4))
        for _ in range(sketch.rank(ranks, 2))
    ]
    share_of_reflectors = choices.weighted({4: 6, 2: 2, 3: 1, 0: 1})

    def build(sizes: list[int]) -> Linalg:
        rows, columns, *batch = (max(size, 1) for size in sizes) if round_trip else sizes
        if routine in ("hessenberg", "tridiagonal", "qdwh"):
            rows, columns = max(rows, 1), max(columns, 1)
        if routine == "cholesky_update" and domain.platform != "gpu":
            rows = min(rows, _LONGEST_UPDATE)
        if routine in ("householder_product", "lu_pivots_to_permutation", "qdwh"):
            columns, rows = sorted((rows, columns))
        columns = rows if is_square else columns
        own = dict(options)
        if routine in WITH_REFLECTORS:
            own["reflectors"] = math.ceil((rows if routine == "ormqr" else columns) * share_of_reflectors / 4)
        if (rows if routine == "eigh" else min(rows, columns)) < 3:
            own.pop("skip_first", None)
            own.pop("skip_last", None)
        if round_trip and routine == "svd" and rows != columns:
            own.pop("full", None)
        if round_trip and own.get("values_only"):
            own.pop("left", None)
        if routine not in OF_ONE_SIZE:
            own["columns"] = columns
        return Linalg(routine=routine, batch=tuple(batch), rows=rows, round_trip=round_trip, **own)

    geometry = sketch.fitted([sketch.size(), sketch.size(), *batch], build, _cost)
    if round_trip and "transforms" in domain.contexts and choices.chance(80):
        derivative = Transform(choices.pick(("grad", "grad", "jvp")))
        return Case(geometry, dtype, context=Context(transforms=(derivative,)))
    return Case(geometry, dtype)


def _options(sketch: Sketch, routine: str) -> dict[str, Any]:
    choices, platform = sketch.choices, sketch.domain.platform
    names = options_of(routine)
    options: dict[str, Any] = {name: True for name in names if getattr(Linalg, name) is False and choices.chance(40)}
    if "algorithm" in names and platform and choices.chance(50):
        refused = _ELSEWHERE.get(platform, ())
        options["algorithm"] = choices.weighted({name: 1 if name in refused else 20 for name in ALGORITHMS[routine]})
    if "skip_first" in names and platform and choices.chance(20 if platform == "tpu" else 2):
        options = {name: value for name, value in options.items() if name not in ("full", "unsorted")}
        options[choices.pick(("skip_first", "skip_last"))] = choices.integer(1, 2)
    if "alpha" in names:
        options |= {"alpha": choices.pick((1.0, -2.0, 0.5)), "beta": choices.pick((0.0, 1.0, -0.5))}
    return options


def _cost(geometry: Linalg) -> tuple[int, int]:
    """Libraries change their method at sizes of up to a few hundred, so those must be affordable."""
    count = math.prod(max(size, 1) for size in geometry.batch)
    side = max(geometry.rows, geometry.columns, 1)
    return count * side**2, count * (side**3 + _OVERHEADS.get(geometry.routine, 0))
