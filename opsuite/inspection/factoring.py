"""Linear algebra in float64, on stacks of finite matrices, with the pivots and signs that another run chose."""

import contextlib
import importlib
from collections.abc import Sequence

import numpy as np

from opsuite.steps.equations import adjoint, swapped
from opsuite.steps.factorisations import Cholesky, Eig, Eigh, Lu, Qr, Svd
from opsuite.steps.routine import Routine
from opsuite.steps.solves import TriangularSolve, TridiagonalSolve

Stacks = Sequence[np.ndarray]

# Pivots that give a larger multiplier were not chosen for this matrix.
_LARGEST_MULTIPLIER = 8


def factored(routine: Routine, operands: Stacks, like: Stacks | None) -> list[np.ndarray]:
    """The routine's results, with NaN where it fails. Those of `Qr` are its reflectors, as LAPACK packs them."""
    a = operands[0]
    match routine:
        case Cholesky():
            factor = _cholesky(routine.matrix(a))
            return [adjoint(factor) if routine.upper else factor]
        case Lu():
            return _lu(a, like)
        case Qr():
            packed, taus = np.linalg.qr(a, "raw")
            return [packed.swapaxes(-1, -2), taus]
        case Eigh():
            w, v = np.linalg.eigh(routine.matrix(a))
            return [v * _signs(v, like[0]) if like else v, w]
        case Svd(values_only=True):
            return [np.linalg.svd(a, compute_uv=False)]
        case Svd():
            u, s, vh = np.linalg.svd(a, routine.full)
            return _signed(u, s, vh, _signs(u, like[0]), _signs(adjoint(vh), adjoint(like[2]))) if like else [u, s, vh]
        case Eig():
            each = (_eig(routine, matrix, [x[i] for x in like or ()]) for i, matrix in enumerate(a))
            return list(map(np.stack, zip(*each)))
        case TriangularSolve(right_side=True):
            return [adjoint(routine.solution(*operands))]
        case TriangularSolve() | TridiagonalSolve():
            return [routine.solution(*operands)]
    return [unique.value for unique in routine.unique(*operands) if unique]


def bases_of(routine: Routine) -> tuple[int, ...]:
    """The results that are one choice among several right ones, however exact the arithmetic is."""
    match routine:
        case Qr():
            return 0, 1
        case Eigh():
            return (0,)
        case Svd(values_only=False):
            return 0, 2
        case Eig():
            return tuple(range(1, 1 + routine.left + (not routine.values_only)))
    return ()


def chosen_anew(routine: Routine, results: Stacks, random: np.random.Generator) -> list[np.ndarray]:
    """Other results that are as right."""

    def signs(vectors: np.ndarray) -> np.ndarray:
        turns = np.exp(2j * np.pi * random.random(vectors[:, :1].shape))
        return turns if np.iscomplexobj(vectors) else np.sign(turns.real)

    match routine:
        case Eigh():
            v, w = results
            return [v * signs(v), w]
        case Svd(values_only=False):
            u, s, vh = map(np.copy, results)
            k = s.shape[-1]
            u[..., k:] = np.roll(u[..., k:], 1, -1)
            vh[:, k:] = np.roll(vh[:, k:], 1, -2)
            return _signed(u, s, vh, signs(u), signs(adjoint(vh)))
        case Eig():
            w, *vectors = results
            order = random.permutation(w.shape[-1])
            return [w[:, order], *((x * signs(x))[..., order] for x in vectors)]
    return list(results)


def backward_sizes(routine: Routine, operands: Stacks, results: Stacks) -> list[np.ndarray]:
    """Rounding acts as a change of each element of the operands by a small share of this."""
    a = operands[0]
    match routine:
        case Cholesky():
            lower = adjoint(results[0]) if routine.upper else results[0]
            return [_of_product(a, lower, adjoint(lower))]
        case Lu():
            packed, _, order = results
            k = min(a.shape[-2:])
            lower = np.tril(packed[..., :k], -1) + np.eye(a.shape[-2], k)
            return [_of_product(a, np.take_along_axis(lower, np.argsort(order)[..., None], -2), np.triu(packed[:, :k]))]
        case Qr():
            return [np.broadcast_to(typical(a, (-2,)), a.shape)]
        case Eigh() | Svd() | Eig():
            return [np.broadcast_to(2 * typical(routine.matrix(a), (-2, -1)), a.shape)]
    return [abs(x) for x in operands]


def typical(stack: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """The root mean square, however large or small the elements are."""
    largest = abs(stack).max(axes, keepdims=True)
    return largest * np.sqrt(np.mean(abs(stack / np.where(largest > 0, largest, 1)) ** 2, axes, keepdims=True))


def _of_product(a: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """The size of the partial sums of the product."""
    size = np.maximum(typical(upper, (-2, -1)), np.finfo(float).tiny)
    return (abs(a) + size * np.sqrt(abs(lower) ** 2 @ abs(upper / size) ** 2)) / 2


def _cholesky(a: np.ndarray) -> np.ndarray:
    with contextlib.suppress(np.linalg.LinAlgError):
        return np.linalg.cholesky(a)
    return np.full_like(a, np.nan) if len(a) == 1 else np.concatenate([_cholesky(x[None]) for x in a])


def _lu(a: np.ndarray, like: Stacks | None) -> list[np.ndarray]:
    packed = np.full_like(a, np.inf)
    pivots = np.zeros((len(a), min(a.shape[-2:])), int)
    is_misled = np.ones(len(a), bool)
    if like:
        pivots = like[1].copy()
        packed = _unpivoted(np.take_along_axis(a, like[2][..., None], -2))
        is_misled = ~(abs(np.tril(packed, -1)).max((-2, -1)) <= _LARGEST_MULTIPLIER)
    getrf = importlib.import_module("scipy.linalg").get_lapack_funcs("getrf", [a])
    for i in np.flatnonzero(is_misled):
        packed[i], pivots[i], _ = getrf(a[i])
    return [packed, pivots, swapped(pivots, a.shape[-2])]


def _unpivoted(a: np.ndarray) -> np.ndarray:
    half = min(a.shape[-2:]) // 2
    packed = a.copy()
    if not half:
        packed[:, 1:] = np.where(a[:, 1:] == 0, 0, a[:, 1:] / a[:, :1, :1])
        return packed
    left = packed[..., :half] = _unpivoted(a[..., :half])
    right = packed[:, :half, half:] = TriangularSolve(unit_diagonal=True).solution(left[:, :half], a[:, :half, half:])
    packed[:, half:, half:] = _unpivoted(a[:, half:, half:] - left[:, half:] @ right)
    return packed


def _signs(vectors: np.ndarray, like: np.ndarray) -> np.ndarray:
    """For each column, the factor of size 1 that brings it nearest to the other's."""
    inner = (vectors.conj() * like).sum(-2, keepdims=True)
    return np.where(abs(inner) > 0, inner / abs(inner), 1)


def _signed(u: np.ndarray, s: np.ndarray, vh: np.ndarray, of_u: np.ndarray, of_v: np.ndarray) -> list[np.ndarray]:
    """The two vectors of a singular value change sign together."""
    k = s.shape[-1]
    return [u * of_u, s, vh * adjoint(np.concatenate([of_u[..., :k], of_v[..., k:]], -1))]


def _eig(routine: Eig, a: np.ndarray, like: Stacks) -> list[np.ndarray]:
    w, left, right = importlib.import_module("scipy.linalg").eig(a, left=True)
    vectors = [x + 0j for x, is_wanted in ((left, routine.left), (right, not routine.values_only)) if is_wanted]
    if not (like and np.isfinite(like[0]).all()):
        return [w, *vectors]
    _, order = importlib.import_module("scipy.optimize").linear_sum_assignment(abs(like[0][:, None] - w))
    return [w[order], *(x[:, order] * _signs(x[:, order], other) for x, other in zip(vectors, like[1:]))]
