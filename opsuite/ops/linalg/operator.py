"""Linear algebra: its features, its corners and its record."""

import math
from typing import Any, get_args

from opsuite.ops.base import CONTEXTS, Example, Operator
from opsuite.ops.linalg.geometry import OF_ONE_SIZE, ROUTINES, Algorithm, Linalg
from opsuite.program.features import Feature, of_sizes

_FLAGS = {
    "upper": "It reads the upper triangle.",
    "symmetrize": "It makes its operand or its result symmetric.",
    "full": "It gives full matrices.",
    "pivoting": "It reorders the columns.",
    "values_only": "It leaves out the vectors, or for `eig` the right ones.",
    "left": "It gives the left eigenvectors.",
    "unsorted": "The eigenvalues may come in any order.",
    "right_side": "The triangle or the reflectors stand on the right.",
    "transpose": "The triangle or the reflectors are transposed.",
    "conjugate": "The triangle is conjugated.",
    "unit_diagonal": "The diagonal counts as ones.",
    "perturb": "Tiny pivots may be changed.",
    "round_trip": "The factors are multiplied together again.",
}

FEATURES = (
    Feature("routine", "The function of `lax.linalg`.", lambda g: g.routine, str, ROUTINES),
    Feature("method", "The algorithm that is asked for.", lambda g: g.algorithm, str, get_args(Algorithm)),
    *(Feature(name, about, lambda g, name=name: getattr(g, name)) for name, about in _FLAGS.items()),  # type: ignore[misc]
    Feature("subset", "It gives only some of the values.", lambda g: g.skip_first or g.skip_last),
    Feature("matrices", "The number of matrices.", lambda g: math.prod(g.batch), int),
    Feature("batched", "There is a batch axis.", lambda g: g.batch),
    Feature("rows", "The number of rows.", lambda g: g.rows, int),
    Feature("columns", "The number of columns.", lambda g: g.rows if g.routine in OF_ONE_SIZE else g.columns, int),
    Feature("tall", "The matrix has more rows than columns.", lambda g: g.is_rectangular and g.rows > g.columns),
    Feature("wide", "The matrix has more columns than rows.", lambda g: g.is_rectangular and g.rows < g.columns),
    Feature("blocked", "It has more than 32 rows.", lambda g: g.rows > 32),
    *of_sizes(Linalg.sizes),
)


def _of(routine: Any, **fields: Any) -> Linalg:
    sizes: dict[str, Any] = {"rows": 5} if routine in OF_ONE_SIZE else {"rows": 5, "columns": 3}
    return Linalg(routine=routine, **(sizes | fields))


def _examples() -> dict[str, Example]:
    routines: dict[str, Example] = {f"has_{name}": _of(name) for name in ROUTINES}
    return routines | {
        "has_lu_pivots_to_permutation": (_of("lu_pivots_to_permutation"), "int32"),
        "has_householder_product": _of("householder_product", reflectors=3),
        "has_ormqr": _of("ormqr", reflectors=3),
        "upper": _of("eigh", upper=True),
        "symmetrize": _of("cholesky", symmetrize=True),
        "full": _of("svd", full=True),
        "pivoting": _of("qr", pivoting=True),
        "values_only": _of("svd", values_only=True),
        "left": _of("eig", left=True),
        "right_side": _of("triangular_solve", right_side=True),
        "transpose": _of("triangular_solve", transpose=True),
        "conjugate": (_of("triangular_solve", conjugate=True), "complex64"),
        "unit_diagonal": _of("triangular_solve", unit_diagonal=True),
        "round_trip": _of("qr", round_trip=True),
        "batched": _of("lu", batch=(2, 3)),
        "tall": _of("qr", rows=9, full=True),
        "wide": _of("svd", columns=9),
        "blocked": _of("cholesky", rows=65),
        "empty": _of("qr", columns=0, full=True),
    }


OPERATOR = Operator(
    geometry=Linalg,
    features=FEATURES,
    examples=_examples,
    share=12,
    functions=ROUTINES,
    contexts=tuple(kind for kind in CONTEXTS if kind != "precision"),
    chooses_result_dtype=False,
    special_fills=False,
    context_percent=60,
)
