"""A factorisation whose factors are multiplied together again. That does not depend on the choice of basis.

The true derivative is then that of the identity, and JAX's is made of the derivatives of all the factors. Each
orthonormal factor also passes through its own Gram matrix, so that it must stay orthonormal.
"""

import dataclasses
import importlib
import math
from collections.abc import Sequence

import numpy as np

from opsuite.errors import require
from opsuite.program.constant import full
from opsuite.program.enclosure import FRACTION, LOOSE, Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.promises import contraction_promise
from opsuite.program.step import Composite, Step, type_of
from opsuite.program.types import Type
from opsuite.steps.arithmetic import Add, Multiply
from opsuite.steps.comparisons import Compare
from opsuite.steps.factorisations import Cholesky, Eig, Eigh, Lu, OfHermitian, Qr, Svd, imbalance
from opsuite.steps.reductions import Reduce
from opsuite.steps.routine import Routine, condition, singular_values
from opsuite.steps.solves import conjugated, masked, transposed

_DISTINCT = 1000


def _einsum(subscripts: str, *factors: str) -> str:
    batched = ",".join(f"...{labels}" for labels in subscripts.split())
    return f"jnp.einsum('{batched}->...iz', {', '.join(factors)}, precision='highest')"


@dataclasses.dataclass(frozen=True)
class RoundTrip(Composite):
    """The matrix that the routine factorises. Without vectors, it is the sum of the squares of the values."""

    routine: Routine

    @property
    def _has_only_values(self) -> bool:
        routine = self.routine
        return isinstance(routine, Svd) and routine.values_only or isinstance(routine, Eig) and routine.values_only

    def infer(self, *operands: Type) -> Type:
        routine = self.routine
        require(isinstance(routine, Cholesky | Lu | Qr | Eigh | Svd | Eig), f"{routine.kind} has no round trip")
        routine.infer(*operands)
        (a,) = operands
        require(a.size, "an empty matrix has no round trip")
        if isinstance(routine, Eigh | Svd):
            require(not (routine.skip_first or routine.skip_last), "a round trip needs every value")
        if isinstance(routine, Svd) and routine.full:
            require(a.shape[-1] == a.shape[-2], "the further singular vectors have no derivative")
        require(not (isinstance(routine, Eig) and routine.left and routine.values_only), "it needs right eigenvectors")
        return a.with_shape(a.shape[:-2]) if self._has_only_values else a

    def expand(self, program: Program, *operands: Node) -> Node:
        (a,) = operands
        if isinstance(self.routine, OfHermitian):
            a = _hermitian(program, a, self.routine)
        again = program.apply(Detour(self.routine), a)
        if not self._has_only_values:
            return again
        other = conjugated(program, a) if isinstance(self.routine, Svd) else transposed(program, a)
        return program.apply(Reduce((a.type.rank - 2, a.type.rank - 1)), program.apply(Multiply(), again, other))

    def call(self, *operands: str) -> str:
        type = type_of(operands[0])
        factors = self.routine.call(*operands)
        as_given = "" if type.kind == "complex" else ".real"
        match self.routine:
            case Cholesky(upper=upper):
                product = _einsum("ji jz", "f.conj()", "f") if upper else _einsum("ij zj", "f", "f.conj()")
                return f"(lambda f: {product})({factors})"
            case Svd(values_only=True):
                return f"({factors} ** 2).sum(-1).astype(jnp.{type.dtype})"
            case Eig(values_only=True):
                return f"({factors} ** 2).sum(-1){as_given}"
            case Lu():
                m, n = type.shape[-2:]
                k = min(m, n)
                lower = f"jnp.tril(lu[..., :{k}], -1) + np.eye({m}, {k}, dtype=lu.dtype)"
                product = _einsum("ij jz", lower, f"jnp.triu(lu[..., :{k}, :])")
                names = "lu, _, p"
                body = f"jnp.take_along_axis({product}, jnp.argsort(p)[..., None], -2)"
            case Qr(pivoting=pivoting):
                names = "q, r"
                body = _einsum("ij kj kl lz", "q", "q.conj()", "q", "jnp.triu(r)")
                if pivoting:
                    names = "q, r, p"
                    body = f"jnp.take_along_axis({body}, jnp.argsort(p)[..., None, :], -1)"
            case Eigh():
                names = "v, w"
                body = _einsum("ij kj kl l zl", "v", "v.conj()", "v", "w", "v.conj()")
            case Svd():
                names = "u, s, vh"
                body = _einsum("ij kj kl l lm nm nz", "u", "u.conj()", "u", "s", "vh", "vh.conj()", "vh")
            case Eig(left=left):
                factors = factors.removesuffix(")") + ", enable_eigvec_derivs=True)"
                names = "w, v"
                body = _einsum("ij j jz", "v", "w", "jnp.linalg.inv(v)")
                if left:
                    other = _einsum("ji j zj", "jnp.linalg.inv(u.conj())", "w", "u.conj()")
                    names = "w, u, v"
                    body = f"(({body} + {other}) / 2)"
                body += as_given
        return f"(lambda {names}: {body})(*{factors})"

    def work(self, result: Type, *operands: Type) -> int:
        return self.routine.work(result, *operands)


def _hermitian(program: Program, a: Node, routine: OfHermitian) -> Node:
    half = program.apply(Multiply(), a if routine.symmetrize else masked(program, a, Compare("eq")), _half(program, a))
    if not routine.symmetrize:
        half = program.apply(Add(), half, masked(program, a, Compare("lt" if routine.upper else "gt")))
    return program.apply(Add(), half, conjugated(program, transposed(program, half)))


def _half(program: Program, like: Node) -> Node:
    return full(program, 0.5, like.type)


@dataclasses.dataclass(frozen=True)
class Detour(Step):
    """The identity on its first operand by way of a factorisation, or its derivative along each of the others."""

    routine: Routine

    def infer(self, *operands: Type) -> Type:
        return operands[0]

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        matrix, *directions = operands
        is_known = np.isfinite(matrix.value + matrix.radius).all((-2, -1), keepdims=True)
        a = np.where(is_known, matrix.value, 0)
        size = singular_values(a)[..., :1, None]
        stack = (a / np.where(size > 0, size, 1)).reshape(-1, *a.shape[-2:])
        always, each_time = (x.reshape(size.shape) for x in _sensitivities(self.routine, stack))
        # The product may have its whole residual in one element. A derivative's is bounded generously already.
        growth = math.sqrt(max(a.shape[-2:])) if directions else max(a.shape[-2:])
        share = self.routine.limit * self._roundoff(at) * growth + _largest(matrix.radius) / size
        share = share * always * each_time ** len(directions)
        error = share * size
        for direction in directions:
            sizes = abs(direction.value) + direction.radius
            # A second derivative multiplies its directions as matrices.
            reach = np.sqrt(np.mean(sizes**2, (-2, -1), keepdims=True) * sum(a.shape[-2:])) if directions[1:] else 0
            error = error * (_largest(sizes) + reach) / size
        is_ordinary = (size > at.format.tiny**0.25) & (size < at.format.largest**0.25)
        is_open = ~(is_known & is_ordinary & (share < LOOSE))
        at.walk.singular |= bool(is_open.any())
        result = Enclosure(np.zeros_like(a), at.dtype, FRACTION)
        if len(operands) < 3:
            result = Enclosure(operands[-1].value, at.dtype, FRACTION, operands[-1].error)
        return result.widened(np.where(is_open, np.inf, error + at.format.tiny))

    def unusual(self, node: Node, operands: Sequence[Enclosure]) -> list[str]:
        return self.routine.unusual(node, operands[:1])

    def _roundoff(self, at: Site) -> float:
        """The derivative of a QR factorisation multiplies at the default precision."""
        device = at.walk.device
        is_default = isinstance(self.routine, Qr) and at.walk.differentiated
        asked = (device.default_precision or "default") if is_default else "highest"
        promise = contraction_promise(at.type, [at.type, at.type], asked, device, None, False)
        return 2.0 ** -(promise.split_digits or promise.operands.digits)

    def tangent(self, program: Program, node: Node, slot: int, tangent: Node) -> Node | None:
        operands = list(node.operands)
        if slot:
            del operands[slot]
        return program.apply(self, *operands, tangent)

    def cotangent(self, program: Program, node: Node, slot: int, cotangent: Node) -> Node | None:
        return self.tangent(program, node, slot, cotangent)

    def call(self, *operands: str) -> str:
        raise NotImplementedError("JAX is given the round trip")

    def work(self, result: Type, *operands: Type) -> int:
        return self.routine.work(result, operands[0])


def _largest(a: np.ndarray) -> np.ndarray:
    return abs(a).max((-2, -1), keepdims=True)


def _sensitivities(routine: Routine, a: np.ndarray) -> Sequence[np.ndarray]:
    """For each matrix: how much the round trip magnifies a rounding error, and how much more each derivative does."""
    ones = np.ones(len(a))
    if isinstance(routine, Eig):
        values, vectors = np.linalg.eig(a)
        skew = condition(vectors) * imbalance(a)
        # Close eigenvalues may get eigenvectors that are nearly parallel.
        closeness = np.maximum(singular_values(a)[:, 0] / _gap(values), 1)
        return np.where(closeness < _DISTINCT, skew, np.inf), skew * closeness
    if isinstance(routine, Eigh):
        values = np.linalg.eigvalsh(a)
        return ones, np.maximum(abs(values).max(-1) / _gap(values), 1)
    if isinstance(routine, Svd):
        values = singular_values(a)
        return ones, values[:, 0] / np.minimum(_gap(values), values[:, -1])
    if isinstance(routine, Cholesky):
        return np.where(np.linalg.eigvalsh(a)[:, 0] > 1e-3, 1, np.inf), condition(a)
    return ones, _of_triangles(routine, a)


def _gap(values: np.ndarray) -> np.ndarray:
    distances = abs(values[:, None] - values[..., None])
    return np.where(np.eye(values.shape[-1], dtype=bool), np.inf, distances).min((-2, -1))


def _of_triangles(routine: Routine, a: np.ndarray) -> np.ndarray:
    """The derivative of an LU or a QR factorisation inverts the leading triangles."""
    linalg = importlib.import_module("scipy.linalg")
    k = min(a.shape[-2:])
    if isinstance(routine, Qr):
        triangles = [np.array([linalg.qr(matrix, mode="r", pivoting=routine.pivoting)[0] for matrix in a])]
    else:
        triangles = linalg.lu(a)[1:]
    return np.prod([singular_values(x)[:, 0] / singular_values(x[:, :k, :k])[:, -1] for x in triangles], axis=0)
