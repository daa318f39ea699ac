"""The geometry of the routines of `jax.lax.linalg`."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, Self, get_args

from opsuite.errors import at_least, require
from opsuite.ops.base import Geometry, Options
from opsuite.program import records
from opsuite.program.edits import LINKED, SIZE, smaller
from opsuite.program.features import Features
from opsuite.program.graph import Node, Program
from opsuite.program.step import KINDS, Step, call
from opsuite.program.types import Form, Input, Read, Role, Shape, Type
from opsuite.steps.round_trip import RoundTrip
from opsuite.steps.routine import FULL_PRECISION, Routine

Name = Literal[
    "cholesky",
    "triangular_solve",
    "lu",
    "qr",
    "eigh",
    "svd",
    "eig",
    "schur",
    "hessenberg",
    "tridiagonal",
    "tridiagonal_solve",
    "householder_product",
    "ormqr",
    "cholesky_update",
    "symmetric_product",
    "lu_pivots_to_permutation",
    "qdwh",
]
ROUTINES: tuple[Name, ...] = get_args(Name)
Algorithm = Literal["qr", "jacobi", "polar", "divide_and_conquer", "qdwh", "lapack", "cusolver"]
ALGORITHMS: dict[str, tuple[Algorithm, ...]] = {
    "eigh": ("qr", "jacobi", "qdwh"),
    "svd": ("qr", "jacobi", "polar", "divide_and_conquer"),
    "eig": ("lapack", "cusolver"),
}
OF_ONE_SIZE = ("cholesky", "eigh", "eig", "schur", "hessenberg", "tridiagonal", "cholesky_update")
"""They have no `columns`."""
WITH_REFLECTORS = ("householder_product", "ormqr")
_SOLVES = ("triangular_solve", "tridiagonal_solve")
_UNIQUE = (*_SOLVES, *WITH_REFLECTORS, "cholesky", "lu_pivots_to_permutation")
_KEEP_EVERY_ELEMENT = ("transpose", "reshape", "reverse", "roll", "concatenate", "broadcast")
_SHARED = ("routine", "batch", "rows", "columns", "round_trip")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Linalg(Geometry):
    """One routine on a batch of matrices. A routine takes the flags that its step has, and the others must be off."""

    routine: Name = dataclasses.field(default="cholesky", metadata=LINKED)
    batch: Shape = dataclasses.field(default=(), metadata=SIZE)
    rows: int = dataclasses.field(default=1, metadata=SIZE)
    columns: int = dataclasses.field(default=1, metadata=SIZE)
    """Of a matrix that need not be square. For a solve or `ormqr` it counts the right-hand sides."""
    reflectors: int = 1
    upper: bool = False
    symmetrize: bool = False
    full: bool = False
    pivoting: bool = False
    values_only: bool = False
    left: bool = False
    unsorted: bool = False
    skip_first: int = 0
    skip_last: int = 0
    right_side: bool = False
    transpose: bool = False
    conjugate: bool = False
    unit_diagonal: bool = False
    perturb: bool = False
    alpha: float = 1.0
    beta: float = 0.0
    algorithm: Algorithm | None = None
    round_trip: bool = False
    """Multiplies the factors together again. Only then does a factorisation have a derivative that is unique."""

    op = "linalg"

    def __post_init__(self) -> None:
        require(self.routine in ROUTINES, f"routine={self.routine!r:.40} must be one of {', '.join(ROUTINES)}")
        at_least(0, batch=self.batch, rows=self.rows, columns=self.columns, reflectors=self.reflectors)
        for name in records.encode(self):
            require(name in (*_SHARED, *options_of(self.routine)), f"{self.routine} takes no {name}")
        require(self.columns == 1 or self.routine not in OF_ONE_SIZE, f"{self.routine} takes no columns")
        algorithms = (None, *ALGORITHMS.get(self.routine, ()))
        require(self.algorithm in algorithms, f"{self.routine} has no algorithm {self.algorithm!r:.40}")
        require(abs(self.alpha) <= 1024 and abs(self.beta) <= 1024, "alpha and beta must be at most 1024")
        self.operands(Options("int32" if self.routine == "lu_pivots_to_permutation" else "float32"))

    @functools.cached_property
    def step(self) -> Step:
        kind = KINDS[self.routine]
        options = {name: getattr(self, name) for name in options_of(self.routine) if name != "reflectors"}
        routine = kind(**({"size": self.rows} if self.routine == "lu_pivots_to_permutation" else options))
        assert isinstance(routine, Routine)
        return RoundTrip(routine) if self.round_trip else routine

    @property
    def is_rectangular(self) -> bool:
        """Whether its first operand has `rows` and `columns`."""
        return self.routine in ("lu", "qr", "svd", "qdwh", "householder_product", "symmetric_product")

    @property
    def since(self) -> tuple[int, ...]:
        if self.routine == "ormqr" or self.perturb or self.algorithm == "divide_and_conquer":
            return 0, 10, 2
        if self.routine == "eig" and self.round_trip and not self.values_only:
            return 0, 10, 2
        if self.algorithm:
            return 0, 8, 2
        return (0, 6, 2) if self.pivoting or self.routine in ("symmetric_product", "cholesky_update") else ()

    def operands(self, options: Options) -> tuple[Input, ...]:
        require(not options.rhs_dtype and not options.result_dtype, "a routine has one dtype")
        inputs = self._inputs(options.dtype)
        self.step.infer(*(spec.type for spec in inputs))
        return inputs

    def _inputs(self, dtype: str) -> tuple[Input, ...]:
        m = self.rows
        n = self.columns

        def plain(name: str, *shape: int) -> Input:
            return Input(name, Type((*self.batch, *shape), dtype))

        def matrix(name: str, form: Form, *shape: int, read: Read = "all") -> Input:
            axes = tuple(range(len(self.batch), len(self.batch) + len(shape)))
            return dataclasses.replace(plain(name, *shape), role=Role("matrix", m, form=form, axes=axes, read=read))

        triangle: Read = "upper" if self.upper else "lower"
        sides = plain("b", *((n, m) if self.right_side else (m, n)))
        match self.routine:
            case "cholesky" | "eigh" | "tridiagonal":
                form: Form = "definite" if self.routine == "cholesky" else "hermitian"
                return (matrix("a", form, m, m, read="hermitian part" if self.symmetrize else triangle),)
            case "triangular_solve":
                strict: Read = "strictly upper" if self.upper else "strictly lower"
                return matrix("a", "triangular", m, m, read=strict if self.unit_diagonal else triangle), sides
            case "tridiagonal_solve":
                bands: dict[str, Form] = {"dl": "subdiagonal", "d": "diagonal", "du": "superdiagonal"}
                return *(matrix(name, band, m) for name, band in bands.items()), sides
            case "householder_product":
                return matrix("a", "reflectors", m, n), matrix("taus", "taus", self.reflectors)
            case "ormqr":
                return matrix("a", "reflectors", m, self.reflectors), matrix("taus", "taus", self.reflectors), sides
            case "cholesky_update":
                return matrix("r", "factor", m, m), plain("w", m)
            case "symmetric_product":
                return matrix("a", "general", m, n), matrix("c", "hermitian", m, m)
            case "lu_pivots_to_permutation":
                return (dataclasses.replace(plain("pivots", n), role=Role("index", max(m, 1), strict=True)),)
        return (matrix("a", "general", m, n if self.is_rectangular else m),)

    def lower(self, program: Program, operands: Sequence[Node], options: Options) -> Sequence[Node]:
        return program.apply(self.step, *operands).results

    def features(self) -> Features:
        return super().features() | {f"has_{self.routine}": True}

    def has_rule(self, transform: str, axes: Mapping[int, int], options: Options) -> bool:
        if transform in ("grad", "jvp"):
            return self.round_trip or self.routine in _SOLVES
        return transform == "scan" or self.routine != "cholesky_update"

    def takes_after(self, neighbour: str) -> bool:
        if self.round_trip or self.routine in _UNIQUE:
            return neighbour != "again"
        return neighbour in _KEEP_EVERY_ELEMENT

    def describe(self) -> str:
        shape = (*self.batch, self.rows, self.rows if self.routine in OF_ONE_SIZE else self.columns)
        flags = {name: value for name, value in records.encode(self).items() if name not in _SHARED[:-1]}
        words = [name if value is True else f"{name}={value}" for name, value in flags.items()]
        return " ".join([self.routine, "x".join(map(str, shape)), *words])

    def roles(self) -> tuple[tuple[str, ...], ...]:
        operands = self._inputs("int32" if self.routine == "lu_pivots_to_permutation" else "float32")
        types = self.step.infer(*(spec.type for spec in operands))
        first = types if isinstance(types, Type) else types[0]
        names = [*(f"batch{axis}" for axis in range(len(self.batch))), "axis0", "axis1"]
        return tuple(tuple(names[: type.rank]) for type in (*(spec.type for spec in operands), first))

    def resized(self, resize: Callable[[int], int]) -> Self:
        rows = resize(self.rows)
        columns = self.columns if self.routine in OF_ONE_SIZE else resize(self.columns)
        most = min(rows, columns) if self.routine == "householder_product" else rows
        reflectors = min(self.reflectors, most) if self.routine in WITH_REFLECTORS else self.reflectors
        batch = tuple(map(resize, self.batch))
        return dataclasses.replace(self, batch=batch, rows=rows, columns=columns, reflectors=reflectors)

    def sizes(self) -> list[int]:
        return [*self.batch, self.rows] if self.routine in OF_ONE_SIZE else [*self.batch, self.rows, self.columns]

    def simpler(self, unit: int = 1) -> Iterator[Self]:
        if self.routine not in OF_ONE_SIZE and self.rows and self.columns:
            for size in smaller(min(self.rows, self.columns), 1):
                yield from records.changed(self, rows=size, columns=size, reflectors=min(self.reflectors, size))
        yield from super().simpler(unit)

    def further(self) -> Iterator[Self]:
        yield from records.changed(self, batch=(2, *self.batch))
        yield from super().further()

    def doors(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        if self.round_trip or self.algorithm or self.skip_first or self.skip_last:
            return {}
        if self.routine == "cholesky" and self.symmetrize:
            return {"numpy_cholesky": call("jnp.linalg.cholesky", *operands, upper=self.upper)}
        if self.routine == "cholesky":
            return {"scipy_cholesky": call("jax.scipy.linalg.cholesky", *operands, lower=not self.upper)}
        if self.routine == "qr" and not self.pivoting:
            return {"numpy_qr": call("jnp.linalg.qr", *operands, repr("complete" if self.full else "reduced"))}
        if self.routine == "svd":
            return {"numpy_svd": call("jnp.linalg.svd", *operands, self.full, not self.values_only)}
        if self.routine == "triangular_solve" and not self.right_side and (self.transpose or not self.conjugate):
            if self.conjugate:
                trans = "C"
            elif self.transpose:
                trans = "T"
            else:
                trans = "N"
            arguments = [*operands, repr(trans), not self.upper, self.unit_diagonal]
            source = call("jax.scipy.linalg.solve_triangular", *arguments)
            return {"solve_triangular": source} if options.dtype in FULL_PRECISION else {}
        return {}

    def mistakes(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        first, *rest = operands
        if self.round_trip or self.routine not in (*OF_ONE_SIZE, "triangular_solve"):
            return {}
        wider = f"jnp.pad({first}, {((0, 0),) * (len(self.batch) + 1) + ((0, 1),)})"
        return {"not_square": self.step.call(wider, *rest)}


@functools.cache
def options_of(routine: str) -> list[str]:
    """The fields of the geometry that the routine takes, beside its sizes."""
    own = {field.name for field in dataclasses.fields(KINDS[routine])}  # type: ignore[arg-type]
    if routine in WITH_REFLECTORS:
        own.add("reflectors")
    if routine == "tridiagonal":
        own.remove("symmetrize")
    return [field.name for field in dataclasses.fields(Linalg) if field.name in own]
