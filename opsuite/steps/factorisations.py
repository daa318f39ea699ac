"""The factorisations of `jax.lax.linalg`. Signs, pivots and bases are not unique, so residuals judge them."""

import dataclasses
import importlib
from collections.abc import Sequence
from typing import Literal

import numpy as np

from opsuite.errors import at_least, require
from opsuite.program.enclosure import LOOSE, Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.outside import Operation
from opsuite.program.promises import Device
from opsuite.program.step import call
from opsuite.program.types import Role, Type
from opsuite.steps.arithmetic import part_of
from opsuite.steps.equations import adjoint, hermitian, norm, swapped
from opsuite.steps.routine import Problem, Routine, Unique, condition, has_nan, or_identity, singular_values

_INDEX = "int32"


def complex_of(type: Type) -> Type:
    return type.with_dtype({"float32": "complex64", "float64": "complex128"}.get(type.dtype, type.dtype))


@dataclasses.dataclass(frozen=True)
class OfHermitian(Routine):
    """It reads one triangle, or with `symmetrize` the mean of the matrix and its adjoint."""

    upper: bool = False
    symmetrize: bool = False

    def read_of(self, *operands: np.ndarray) -> Sequence[np.ndarray]:
        (a,) = operands
        if self.symmetrize:
            return operands
        return [np.triu(a) if self.upper else np.tril(a)]

    def matrix(self, *operands: np.ndarray) -> np.ndarray:
        return hermitian(operands[0], self.upper, self.symmetrize)

    def is_posed(self, problem: Problem) -> np.ndarray | bool:
        return ~np.diagonal(self.matrix(*problem.operands), 0, -2, -1).imag.any(-1)


@dataclasses.dataclass(frozen=True)
class Cholesky(OfHermitian):
    """The triangular L for which L L^H is a positive definite matrix. It gives NaN for any other."""

    leaves_rest: bool = False
    """Whether the other triangle of the result may be anything, as in StableHLO."""
    kind = "cholesky"

    def result_types(self, *operands: Type) -> Sequence[Type]:
        return operands

    def may_fail(self, problem: Problem, *results: np.ndarray) -> np.ndarray | bool:
        a = self.matrix(*problem.operands)
        is_definite = np.linalg.eigvalsh(a)[:, 0] > problem.tolerance * a.shape[-1] * norm(a)
        return ~is_definite & has_nan(*self.specified(*results))

    def specified(self, *results: np.ndarray) -> Sequence[np.ndarray]:
        if not self.leaves_rest:
            return results
        return [np.triu(results[0]) if self.upper else np.tril(results[0])]

    def unique(self, *operands: np.ndarray) -> Sequence[Unique | None]:
        a = self.matrix(*operands)
        values = np.linalg.eigvalsh(a)
        is_definite = values[:, 0] > 1e-13 * a.shape[-1] * values[:, -1]
        factor = np.linalg.cholesky(or_identity(a, is_definite))
        movement = np.where(is_definite, values[:, -1] / values[:, 0] * np.sqrt(values[:, -1]), np.inf)
        return [Unique(adjoint(factor) if self.upper else factor, movement * a.shape[-1] ** 0.5)]

    def enclose(self, at: Site, *operands: Enclosure) -> Sequence[Enclosure]:
        (factor,) = super().enclose(at, *operands)
        (kept,) = self.specified(np.ones(at.type.shape, bool))
        return [factor.opened(~kept)]

    def keywords(self) -> dict[str, object]:
        return {"symmetrize_input": self.symmetrize}

    def call(self, *operands: str) -> str:
        if self.upper:
            return super().call(f"jnp.conj({operands[0]}).mT") + ".mT.conj()"
        return super().call(*operands)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        return program.apply(cls(upper=not op.attributes.get("lower"), leaves_rest=True), *op.operands)


@dataclasses.dataclass(frozen=True)
class CholeskyUpdate(Routine):
    """From an upper Cholesky factor R and a vector w, the factor of R^T R + w w^T."""

    kind = "cholesky_update"
    reads = ()
    cores = (2, 1)
    takes = ("float32", "float64")
    takes_batch = False

    def result_types(self, *operands: Type) -> Sequence[Type]:
        r, w = operands
        require(w.shape == r.shape[:1], "its vector must be as long as a row")
        return [r]

    def is_posed(self, problem: Problem) -> np.ndarray | bool:
        return ~np.tril(problem.operands[0], -1).any((-2, -1))


@dataclasses.dataclass(frozen=True)
class Lu(Routine):
    """The triangular factors of a matrix whose rows are swapped, the swaps, and the permutation that they make."""

    kind = "lu"
    reads = ()
    is_square = False

    def result_types(self, *operands: Type) -> Sequence[Type]:
        (a,) = operands
        return a, Type((min(a.shape),), _INDEX), Type(a.shape[:1], _INDEX)


@dataclasses.dataclass(frozen=True)
class PivotsToPermutation(Routine):
    """The permutation that some swaps of rows make."""

    size: int = 1
    kind = "lu_pivots_to_permutation"
    reads = ("cu_lu_pivots_to_permutation", "hip_lu_pivots_to_permutation")
    cores = (1,)
    takes = (_INDEX,)
    is_square = False

    def result_types(self, *operands: Type) -> Sequence[Type]:
        require(operands[0].size <= self.size, "there are more swaps than rows")
        return [Type((self.size,), _INDEX)]

    def is_posed(self, problem: Problem) -> np.ndarray | bool:
        (pivots,) = problem.operands
        return ((pivots >= 0) & (pivots < self.size)).all(-1)

    def enclose(self, at: Site, *operands: Enclosure) -> Sequence[Enclosure]:
        problem = self.problem(at.node, at.walk.device, operands)
        order = Enclosure(swapped(problem.operands[0], self.size).reshape(at.type.shape), _INDEX)
        return [order.opened(operands[0].doubtful or not np.isfinite(problem.tolerance).all())]

    def role(self, slot: int, *operands: Type) -> Role | None:
        return Role("index", self.size, strict=True)

    def keywords(self) -> dict[str, object]:
        return {"permutation_size": self.size}

    @classmethod
    def read(cls, op: Operation, program: Program) -> Node:
        return program.apply(cls(op.results[0].shape[-1]), *op.operands)


@dataclasses.dataclass(frozen=True)
class Qr(Routine):
    """Orthonormal columns Q and a triangular R whose product is the matrix, with `pivoting` in another order."""

    full: bool = False
    pivoting: bool = False
    kind = "qr"
    reads = ()
    is_square = False

    def result_types(self, *operands: Type) -> Sequence[Type]:
        (a,) = operands
        m, n = a.shape
        k = m if self.full else min(m, n)
        types = [a.with_shape((m, k)), a.with_shape((k, n))]
        return [*types, Type((n,), _INDEX)] if self.pivoting else types

    def keywords(self) -> dict[str, object]:
        return {"full_matrices": self.full, "pivoting": self.pivoting or None}


def _subset(first: int, last: int, count: int) -> tuple[int, int]:
    """What is left of so many eigenvalues or singular values, without the first and the last few."""
    at_least(0, skip_first=first, skip_last=last)
    require(first + last < count or not first + last, "it skips every value")
    return first, count - last


@dataclasses.dataclass(frozen=True)
class Eigh(OfHermitian):
    """The eigenvectors and the ascending eigenvalues of a Hermitian matrix."""

    unsorted: bool = False
    skip_first: int = 0
    skip_last: int = 0
    algorithm: Literal["qr", "jacobi", "qdwh"] | None = None
    kind = "eigh"
    reads = ()
    limit = 120

    def result_types(self, *operands: Type) -> Sequence[Type]:
        (a,) = operands
        start, stop = _subset(self.skip_first, self.skip_last, a.shape[0])
        require(not self.unsorted or stop - start == a.shape[0], "unsorted eigenvalues have no first or last")
        return a.with_axis(1, stop - start), part_of(a).with_shape((stop - start,))

    def unique(self, *operands: np.ndarray) -> Sequence[Unique | None]:
        a = self.matrix(*operands)
        n = a.shape[-1]
        values = np.linalg.eigvalsh(a)[:, self.skip_first : n - self.skip_last]
        return () if self.unsorted else (None, Unique(values, n * norm(a)))

    def call(self, *operands: str) -> str:
        return call(
            "ops.linalg.eigh",
            *operands,
            lower=not self.upper,
            symmetrize_input=self.symmetrize,
            sort_eigenvalues=False if self.unsorted else None,
            subset_by_index=_subset_source(self.skip_first, self.skip_last, f"{operands[0]}.shape[-1]"),
            implementation=self.algorithm and f"lax.linalg.EighImplementation.{self.algorithm.upper()}",
        )


def _subset_source(first: int, last: int, count: str) -> str | None:
    return f"({first}, {count} - {last})" if first or last else None


@dataclasses.dataclass(frozen=True)
class Svd(Routine):
    """The descending singular values of a matrix, between its left and its right singular vectors."""

    full: bool = False
    values_only: bool = False
    skip_first: int = 0
    skip_last: int = 0
    algorithm: Literal["qr", "jacobi", "polar", "divide_and_conquer"] | None = None
    kind = "svd"
    reads = ()
    is_square = False
    limit = 100

    def result_types(self, *operands: Type) -> Sequence[Type]:
        (a,) = operands
        m, n = a.shape
        start, stop = _subset(self.skip_first, self.skip_last, min(m, n))
        k = stop - start
        require(not self.full or k == min(m, n), "full matrices have every singular vector")
        values = part_of(a).with_shape((k,))
        if self.values_only:
            return [values]
        return a.with_axis(1, m if self.full else k), values, a.with_axis(0, n if self.full else k)

    def unique(self, *operands: np.ndarray) -> Sequence[Unique | None]:
        (a,) = operands
        values = singular_values(a)[:, self.skip_first : min(a.shape[-2:]) - self.skip_last]
        found = Unique(values, max(a.shape[-2:]) * norm(a))
        return [found] if self.values_only else [None, found]

    def call(self, *operands: str) -> str:
        return call(
            "ops.linalg.svd",
            *operands,
            full_matrices=self.full,
            compute_uv=False if self.values_only else None,
            subset_by_index=_subset_source(self.skip_first, self.skip_last, f"min({operands[0]}.shape[-2:])"),
            algorithm=self.algorithm and f"lax.linalg.SvdAlgorithm.{self.algorithm.upper()}",
        )


def imbalance(a: np.ndarray) -> np.ndarray:
    """LAPACK scales each row and its column to a like size, and promises a small residual only of that matrix.

    For each matrix, this is the largest of those factors over the least.
    """
    if not a.size:
        return np.ones(len(a))
    balance = importlib.import_module("scipy.linalg").get_lapack_funcs("gebal", [a])
    factors = np.array([balance(matrix, scale=1)[3] for matrix in a])
    return factors.max(-1) / factors.min(-1)


@dataclasses.dataclass(frozen=True)
class Eig(Routine):
    """The eigenvalues of any square matrix, and its left and right eigenvectors. It may give NaN if it fails."""

    left: bool = False
    values_only: bool = False
    """Whether the right eigenvectors are left out."""
    algorithm: Literal["lapack", "cusolver"] | None = None
    kind = "eig"
    reads = ()
    limit = 60

    def result_types(self, *operands: Type) -> Sequence[Type]:
        a = complex_of(operands[0])
        return [a.without(0), *(a for is_wanted in (self.left, not self.values_only) if is_wanted)]

    def problem(self, node: Node, device: Device, operands: Sequence[Enclosure]) -> Problem:
        problem = super().problem(node, device, operands)
        return dataclasses.replace(problem, tolerance=problem.tolerance * imbalance(problem.operands[0]))

    def may_fail(self, problem: Problem, *results: np.ndarray) -> np.ndarray | bool:
        return np.isnan(results[0]).all(-1)

    def keywords(self) -> dict[str, object]:
        return {
            "compute_left_eigenvectors": self.left,
            "compute_right_eigenvectors": not self.values_only,
            "implementation": self.algorithm and f"lax.linalg.EigImplementation.{self.algorithm.upper()}",
        }

    def call(self, *operands: str) -> str:
        source = super().call(*operands)
        return f"{source}[0]" if self.values_only and not self.left else source


@dataclasses.dataclass(frozen=True)
class Schur(Routine):
    """A triangular T and a unitary Q for which Q T Q^H is the matrix. A real T may have blocks of 2 by 2."""

    values_only: bool = False
    """Whether Q is left out."""
    kind = "schur"
    reads = ()
    limit = 60

    def result_types(self, *operands: Type) -> Sequence[Type]:
        return operands if self.values_only else [*operands, *operands]

    def call(self, *operands: str) -> str:
        source = call("ops.linalg.schur", *operands, compute_schur_vectors=not self.values_only)
        return f"{source}[0]" if self.values_only else source


@dataclasses.dataclass(frozen=True)
class Hessenberg(Routine):
    """A similar matrix with zeros below its first subdiagonal, and the reflectors that lead to it."""

    kind = "hessenberg"
    reads = ()
    limit = 60

    def result_types(self, *operands: Type) -> Sequence[Type]:
        (a,) = operands
        require(a.size, "hessenberg takes no empty matrix")
        return a, a.with_shape((a.shape[0] - 1,))


@dataclasses.dataclass(frozen=True)
class Tridiagonal(OfHermitian):
    """A real tridiagonal matrix that is similar to a Hermitian one, and the reflectors that lead to it."""

    kind = "tridiagonal"
    reads = ()
    limit = 120

    def result_types(self, *operands: Type) -> Sequence[Type]:
        (a,) = operands
        require(a.size and not self.symmetrize, "tridiagonal takes one triangle of a matrix that is not empty")
        n = a.shape[0]
        return a, part_of(a).with_shape((n,)), part_of(a).with_shape((n - 1,)), a.with_shape((n - 1,))

    def specified(self, *results: np.ndarray) -> Sequence[np.ndarray]:
        return [*self.read_of(results[0]), *results[1:]]

    def keywords(self) -> dict[str, object]:
        return {"lower": not self.upper}


@dataclasses.dataclass(frozen=True)
class Qdwh(Routine):
    """The polar decomposition of a matrix of full rank, its number of iterations, and whether they converged."""

    kind = "qdwh"
    reads = ()
    is_square = False
    takes_batch = False
    limit = 100

    def result_types(self, *operands: Type) -> Sequence[Type]:
        (a,) = operands
        m, n = a.shape
        require(m >= n > 0, "qdwh takes no wide or empty matrix")
        return a, a.with_shape((n, n)), Type((), _INDEX), Type((), "bool")

    def is_posed(self, problem: Problem) -> np.ndarray | bool:
        return condition(problem.operands[0]) * problem.tolerance < LOOSE

    def may_fail(self, problem: Problem, *results: np.ndarray) -> np.ndarray | bool:
        return results[-1] == 0

    def call(self, *operands: str) -> str:
        return f"(lambda u, h, turns, done: (u, h, jnp.int32(turns), done))(*{super().call(*operands)})"
