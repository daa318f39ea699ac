"""The solves and products of `jax.lax.linalg`. Their results are unique, and residuals judge them more tightly."""

import abc
import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from opsuite.errors import require
from opsuite.program.constant import full
from opsuite.program.enclosure import LOOSE, Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.outside import Operation
from opsuite.program.types import Type
from opsuite.steps import equations
from opsuite.steps.arithmetic import Conjugate, Multiply, Negate
from opsuite.steps.bands import Bands
from opsuite.steps.comparisons import Compare, Select
from opsuite.steps.dot import JaxDot
from opsuite.steps.equations import adjoint, norm
from opsuite.steps.moves import Broadcast, Iota, Pad, Transpose
from opsuite.steps.routine import FULL_PRECISION, Problem, Routine, Unique, or_identity

_WORK_OF_A_ROW = 100


def lapack(*names: str) -> tuple[str, ...]:
    """The custom calls for these routines, in each type."""
    return tuple(f"lapack_{letter}{name}_ffi" for name in names for letter in "sdcz")


def on_gpus(*names: str) -> tuple[str, ...]:
    return tuple(f"{vendor}{name}" for name in names for vendor in ("cu", "hip"))


def settings_of(op: Operation) -> dict[str, str]:
    """Of a custom call. LAPACK's are letters, which stand there as numbers."""
    words = re.findall(r'(\w+) = "?(\w+)"?( : ui8)?', str(op.attributes["mhlo.backend_config"]))
    return {name: chr(int(word)) if is_byte else word for name, word, is_byte in words}


def transposed(program: Program, x: Node) -> Node:
    rank = x.type.rank
    return program.apply(Transpose((*range(rank - 2), rank - 1, rank - 2)), x)


def conjugated(program: Program, x: Node) -> Node:
    return program.apply(Conjugate(), x) if x.type.kind == "complex" else x


def masked(program: Program, x: Node, rows_are: Compare) -> Node:
    """With zeros wherever the row does not stand in this relation to the column."""
    rows, columns = (program.apply(Iota(x.type.shape, axis)) for axis in (x.type.rank - 2, x.type.rank - 1))
    return program.apply(Select(), program.apply(rows_are, rows, columns), x, full(program, 0, x.type))


def _product(program: Program, a: Node, b: Node) -> Node:
    rank = a.type.rank
    batch = tuple(range(rank - 2))
    return program.apply(JaxDot.of((((rank - 1,), (rank - 2,)), (batch, batch)), precision="highest"), a, b)


class Solve(Routine):
    """It solves A @ x = `right_hand_side`."""

    def right_hand_side(self, *operands: np.ndarray) -> np.ndarray:
        return operands[-1]

    def norm_of(self, *operands: np.ndarray) -> np.ndarray:
        return norm(self.matrix(*operands))

    @abc.abstractmethod
    def solution(self, *operands: np.ndarray) -> np.ndarray:
        """NaN where the matrix is singular."""

    def is_posed(self, problem: Problem) -> np.ndarray | bool:
        """Neither the solution nor its product with the matrix may come near either end of the type."""
        size = norm(self.solution(*problem.operands))
        both = np.stack([size, size * self.norm_of(*problem.operands)])
        format = problem.format
        margin = max(format.roundoff, format.largest**-0.25)
        is_zero = (size == 0) & (norm(self.right_hand_side(*problem.operands)) == 0)
        return is_zero | ((both > format.tiny / margin) & (both < format.largest * margin)).all(0)

    def unique(self, *operands: np.ndarray) -> Sequence[Unique | None]:
        x = self.solution(*operands)
        size = abs(x).max((-2, -1))
        return [Unique(x, self.condition_of(*operands) * size * x.shape[-2] ** 0.5)]


@dataclasses.dataclass(frozen=True)
class TriangularSolve(Solve):
    """The X for which A X = B, or X A = B, where A is one triangle of its first operand."""

    right_side: bool = False
    upper: bool = False
    transpose: bool = False
    conjugate: bool = False
    unit_diagonal: bool = False
    kind = "triangular_solve"
    reads = ("stablehlo.triangular_solve", *lapack("trsm"))
    cores = (2, 2)
    takes = (*FULL_PRECISION, "float16", "bfloat16")

    def result_types(self, *operands: Type) -> Sequence[Type]:
        a, b = operands
        require(b.shape[1 if self.right_side else 0] == a.shape[0], "its operands do not fit each other")
        return [b]

    def read_of(self, *operands: np.ndarray) -> Sequence[np.ndarray]:
        a, b = operands
        offset = int(self.unit_diagonal)
        return np.triu(a, offset) if self.upper else np.tril(a, -offset), b

    def matrix(self, *operands: np.ndarray) -> np.ndarray:
        a = equations.triangle(operands[0], self.upper, self.transpose, self.conjugate, self.unit_diagonal)
        return adjoint(a) if self.right_side else a

    def right_hand_side(self, *operands: np.ndarray) -> np.ndarray:
        return adjoint(operands[1]) if self.right_side else operands[1]

    def solution(self, *operands: np.ndarray) -> np.ndarray:
        """An upper triangle is solved with no swaps, and so by plain substitution."""
        a = self.matrix(*operands)
        b = self.right_hand_side(*operands)
        order = slice(None, None, -1 if np.tril(a, -1).any() else 1)
        is_regular = np.diagonal(a, 0, -2, -1).all(-1)
        x = np.linalg.solve(or_identity(a[:, order, order], is_regular), b[:, order])[:, order]
        return np.where(is_regular[:, None, None], x, np.nan)

    def unique(self, *operands: np.ndarray) -> Sequence[Unique | None]:
        (x,) = super().unique(*operands)
        assert x
        return [Unique(adjoint(x.value), x.movement) if self.right_side else x]

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        if slot == 0:
            if self.upper:
                change = masked(program, tangent, Compare("lt" if self.unit_diagonal else "le"))
            else:
                change = masked(program, tangent, Compare("gt" if self.unit_diagonal else "ge"))
            change = transposed(program, change) if self.transpose else change
            change = conjugated(program, change) if self.conjugate else change
            factors = (node, change) if self.right_side else (change, node)
            tangent = program.apply(Negate(), _product(program, *factors))
        return program.apply(self, node.operands[0], tangent)

    def cotangent(self, program: Program, node: Node, slot: int, cotangent: Node) -> Node | None:
        if slot == 0:
            return NotImplemented
        return program.apply(self.replace(transpose=not self.transpose), node.operands[0], cotangent)

    def keywords(self) -> dict[str, object]:
        return {
            "left_side": not self.right_side,
            "lower": not self.upper,
            "transpose_a": self.transpose or None,
            "conjugate_a": self.conjugate or None,
            "unit_diagonal": self.unit_diagonal or None,
        }

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        if op.name == "stablehlo.triangular_solve":
            a = op.attributes
            form = a["transpose_a"]
            step = cls(
                not a["left_side"], not a["lower"], form != "NO_TRANSPOSE", form == "ADJOINT", a["unit_diagonal"]
            )
        else:
            s = settings_of(op)
            step = cls(s["side"] == "R", s["uplo"] == "U", s["trans_x"] != "N", s["trans_x"] == "C", s["diag"] == "U")
        return program.apply(step, *op.operands)


@dataclasses.dataclass(frozen=True)
class TridiagonalSolve(Solve):
    """The X for which A X = B, given the three diagonals of A."""

    perturb: bool = False
    """Whether tiny pivots may be changed, so that the result is finite."""
    kind = "tridiagonal_solve"
    reads = ("tridiagonal_solve_perturbed_ffi", *on_gpus("sparse_gtsv2_ffi", "_tridiagonal_solve_perturbed"))
    cores = (1, 1, 1, 2)
    is_square = False

    def result_types(self, *operands: Type) -> Sequence[Type]:
        *diagonals, b = operands
        require(all(type.shape == b.shape[:1] for type in diagonals), "its operands do not fit each other")
        return [b]

    def matrix(self, *operands: np.ndarray) -> np.ndarray:
        """Only its diagonals, since it may have millions of rows."""
        return np.stack(operands[:3], -1)

    def norm_of(self, *operands: np.ndarray) -> np.ndarray:
        return equations.banded_norm(*operands[:3])

    def condition_of(self, *operands: np.ndarray) -> np.ndarray:
        return Bands(*operands[:3]).condition()

    def solution(self, *operands: np.ndarray) -> np.ndarray:
        return Bands(*operands[:3]).solution(operands[3])

    def work(self, result: Type, *operands: Type) -> int:
        return _WORK_OF_A_ROW * (operands[0].size + result.size)

    def is_posed(self, problem: Problem) -> np.ndarray | bool:
        below, _, above, _ = problem.operands
        is_regular = self.condition_of(*problem.operands) * problem.tolerance < LOOSE
        return super().is_posed(problem) & is_regular & (below[:, 0] == 0) & (above[:, -1] == 0)

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        if slot < 3:
            rank = node.type.rank
            factors = program.apply(Broadcast(node.type.shape, tuple(range(rank - 1))), tangent)
            terms = program.apply(Multiply(), factors, _shifted(program, node, rank - 2, 1 - slot))
            tangent = program.apply(Negate(), terms)
        return program.apply(self, *node.operands[:3], tangent)

    def cotangent(self, program: Program, node: Node, slot: int, cotangent: Node) -> Node | None:
        if slot < 3:
            return NotImplemented
        below, diagonal, above, _ = node.operands
        axis = diagonal.type.rank - 1
        return program.apply(
            self, _shifted(program, above, axis, 1), diagonal, _shifted(program, below, axis, -1), cotangent
        )

    def keywords(self) -> dict[str, object]:
        return {"perturb_singular": self.perturb or None}

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        return program.apply(cls("perturbed" in op.attributes["call_target_name"]), *op.operands)


def _shifted(program: Program, x: Node, axis: int, places: int) -> Node:
    config = tuple((places, -places, 0) if i == axis else (0, 0, 0) for i in range(x.type.rank))
    return program.apply(Pad(config), x, full(program, 0, x.type.with_shape(())))


class OfReflectors(Routine):
    """Its first two operands are Householder reflectors, as a QR factorisation leaves them."""

    is_square = False

    def read_of(self, *operands: np.ndarray) -> Sequence[np.ndarray]:
        a, taus, *rest = operands
        return [np.where(np.arange(a.shape[-1]) < taus.shape[-1], np.tril(a, -1), 0), taus, *rest]

    def matrix(self, *operands: np.ndarray) -> np.ndarray:
        a, taus, *_ = operands
        return equations.reflected(a, taus, np.eye(*a.shape[-2:]))

    def work(self, result: Type, *operands: Type) -> int:
        """A matrix may have far more rows than its square could hold."""
        a, taus, *_ = operands
        return _WORK_OF_A_ROW * taus.size + (taus.shape[-1] + 1) * (a.size + 2 * result.size)

    def is_posed(self, problem: Problem) -> np.ndarray | bool:
        """Each reflector must be unitary."""
        a, taus, *_ = problem.operands
        squares = 1 + (abs(a[..., : taus.shape[-1]]) ** 2).sum(-2)
        defects = abs(abs(taus) ** 2 * squares - 2 * taus.real)
        return (defects <= problem.tolerance[:, None] * a.shape[-2]).all(-1)


@dataclasses.dataclass(frozen=True)
class HouseholderProduct(OfReflectors):
    """The first columns of a product of Householder reflectors."""

    kind = "householder_product"
    cores = (2, 1)
    reads = (*lapack("orgqr", "ungqr"), *on_gpus("solver_orgqr_ffi"), "ProductOfElementaryHouseholderReflectors")

    def result_types(self, *operands: Type) -> Sequence[Type]:
        a, taus = operands
        require(a.shape[0] >= a.shape[1] >= taus.size, "it takes no wide matrix, and at most one factor for a column")
        return [a]

    def unique(self, *operands: np.ndarray) -> Sequence[Unique | None]:
        q = self.matrix(*operands)
        return [Unique(q, np.full(len(q), q.shape[-2] ** 0.5))]


@dataclasses.dataclass(frozen=True)
class Ormqr(OfReflectors):
    """The product of its third operand and some Householder reflectors."""

    right_side: bool = False
    transpose: bool = False
    kind = "ormqr"
    cores = (2, 1, 2)
    reads = (*lapack("ormqr", "unmqr"), *on_gpus("solver_ormqr_ffi"))

    def result_types(self, *operands: Type) -> Sequence[Type]:
        a, taus, c = operands
        fits = taus.size <= min(a.shape) and c.shape[1 if self.right_side else 0] == a.shape[0]
        require(fits, "its operands do not fit each other")
        return [c]

    def unique(self, *operands: np.ndarray) -> Sequence[Unique | None]:
        a, taus, c = operands
        product = equations.by_reflectors(a, taus, c, self.right_side, self.transpose)
        return [Unique(product, a.shape[-2] * abs(c).max((-2, -1)))]

    def keywords(self) -> dict[str, object]:
        return {"left": not self.right_side, "transpose": self.transpose}

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        settings = settings_of(op)
        return program.apply(cls(settings["left"] == "false", settings["transpose"] == "true"), *op.operands)


@dataclasses.dataclass(frozen=True)
class SymmetricProduct(Routine):
    """alpha A A^T + beta C. Only its lower triangle is specified, unless it is made symmetric."""

    alpha: float = 1.0
    beta: float = 0.0
    symmetrize: bool = False
    kind = "symmetric_product"
    reads = ()
    cores = (2, 2)
    takes = ("float32", "float64")
    is_square = False

    def result_types(self, *operands: Type) -> Sequence[Type]:
        a, c = operands
        require(c.shape == (a.shape[0], a.shape[0]), "its operands do not fit each other")
        return [c]

    def is_posed(self, problem: Problem) -> np.ndarray | bool:
        a, c = problem.operands
        size = norm(adjoint(a))
        format = problem.format
        in_range = (size == 0) | (size > format.tiny**0.35) & (size < format.largest**0.4)
        return in_range & (c == adjoint(c)).all((-2, -1))

    def specified(self, *results: np.ndarray) -> Sequence[np.ndarray]:
        return results if self.symmetrize else [np.tril(results[0])]

    def unique(self, *operands: np.ndarray) -> Sequence[Unique | None]:
        a, c = operands
        size = abs(self.alpha) * (a**2).sum(-1).max(-1) * (1 + a.shape[-1] / 16) + abs(self.beta) * abs(c).max((-2, -1))
        return [Unique(self.alpha * a @ adjoint(a) + self.beta * c, size)]

    def enclose(self, at: Site, *operands: Enclosure) -> Sequence[Enclosure]:
        (result,) = super().enclose(at, *operands)
        (kept,) = self.specified(np.ones(at.type.shape, bool))
        return [result.opened(~kept)]

    def keywords(self) -> dict[str, object]:
        return {"alpha": self.alpha, "beta": self.beta, "symmetrize_output": self.symmetrize}
