"""The custom calls to LAPACK and cuSOLVER that JAX lowers its factorisations to, each as the routine that it does."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from opsuite.errors import require
from opsuite.program.edits import LINKED
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.outside import Operation
from opsuite.program.types import Type
from opsuite.steps.equations import adjoint, reflected, swapped
from opsuite.steps.factorisations import (
    Cholesky,
    CholeskyUpdate,
    Eig,
    Eigh,
    Hessenberg,
    Lu,
    Qr,
    Schur,
    Svd,
    Tridiagonal,
)
from opsuite.steps.opaque import Opaque
from opsuite.steps.routine import Routine
from opsuite.steps.solves import SymmetricProduct, TridiagonalSolve, lapack, on_gpus, settings_of

Settings = Mapping[str, str]
Arrays = Sequence[np.ndarray]


@dataclasses.dataclass(frozen=True)
class Meaning:
    """What one execution of a call comes to. The routine takes the first of the call's operands."""

    routine: Routine
    results: Arrays
    """As the routine gives them."""
    failed: np.ndarray | bool = False
    """For each matrix, whether the call says so. JAX then returns NaN."""
    packed: Callable[[Arrays], Mapping[int, np.ndarray]] | None = None
    """The way back, from other results of the routine to those of the call that matter, by position."""


def _at(*positions: int) -> Callable[[Arrays], Mapping[int, np.ndarray]]:
    return lambda results: dict(zip(positions, results))


def _is_upper(settings: Settings) -> bool:
    return settings.get("uplo") == "U" or settings.get("lower") == "false"


def _potrf(settings: Settings, operands: Arrays, results: Arrays) -> Meaning:
    factor, info = results
    return Meaning(Cholesky(_is_upper(settings), leaves_rest=True), [factor], info != 0, _at(0))


def _getrf(settings: Settings, operands: Arrays, results: Arrays) -> Meaning:
    packed, pivots, info = results
    stack = pivots.reshape(info.size, pivots.shape[-1]) - 1
    order = swapped(stack, packed.shape[-2]).reshape(packed.shape[:-1])
    return Meaning(Lu(), [packed, pivots - 1, order], info < 0, lambda own: {0: own[0], 1: own[1] + 1})


def _geqrf(settings: Settings, operands: Arrays, results: Arrays) -> Meaning:
    packed, taus = results
    k = taus.shape[-1]
    q = reflected(packed, taus, np.eye(packed.shape[-2], k))
    return Meaning(Qr(), [q, np.triu(packed[..., :k, :])], packed=_at(0, 1))


def _geqp3(settings: Settings, operands: Arrays, results: Arrays) -> Meaning:
    packed, order, taus = results
    return Meaning(Qr(pivoting=True), [*_geqrf(settings, operands, [packed, taus]).results, order - 1])


def _syevd(settings: Settings, operands: Arrays, results: Arrays) -> Meaning:
    v, w, info = results
    algorithm: Any = {"\x01": "qr", "\x02": "jacobi"}.get(settings.get("algorithm", ""))
    return Meaning(Eigh(_is_upper(settings), algorithm=algorithm), [v, w], info != 0, _at(0, 1))


def _svd(algorithm: Any, gives_v: bool = False) -> Callable[[Settings, Arrays, Arrays], Meaning]:
    def meaning(settings: Settings, operands: Arrays, results: Arrays) -> Meaning:
        _, s, _, _, info = results
        if settings.get("mode") == "N" or settings.get("compute_uv") == "false":
            return Meaning(Svd(values_only=True, algorithm=algorithm), [s], info != 0, _at(1))
        left, right = (3, 2) if settings.get("transposed") == "true" else (2, 3)
        as_vh = adjoint if gives_v else np.asarray
        is_full = settings.get("mode") == "A" or settings.get("full_matrices") == "true"
        return Meaning(
            Svd(full=is_full, algorithm=algorithm),
            [results[left], s, as_vh(results[right])],
            info != 0,
            lambda own: {left: own[0], 1: own[1], right: as_vh(own[2])},
        )

    return meaning


def _geev(settings: Settings, operands: Arrays, results: Arrays) -> Meaning:
    *parts, _, _, info = results
    w = parts[0] + 1j * parts[1] if parts[1:] else parts[0]
    has_left, has_right = (
        settings.get(f"compute_{side}") == "V" or settings.get(side) == "true" for side in ("left", "right")
    )
    places = [len(parts) + side for side, is_wanted in enumerate((has_left, has_right)) if is_wanted]

    def packed(own: Arrays) -> Mapping[int, np.ndarray]:
        values = {0: own[0].real, 1: own[0].imag} if parts[1:] else {0: own[0]}
        return values | dict(zip(places, own[1:]))

    return Meaning(Eig(has_left, not has_right), [w, *(results[place] for place in places)], info != 0, packed)


def _cusolver_geev(settings: Settings, operands: Arrays, results: Arrays) -> Meaning:
    """Of a real matrix, two neighbouring columns hold the parts of a pair of conjugate eigenvectors."""
    _, w, left, right, info = results
    if not np.iscomplexobj(right):
        is_pair = (w.imag != 0)[..., None, :]
        is_first = is_pair & (np.cumsum(is_pair, -1) % 2 == 1)
        second = np.where(is_pair, np.roll(right, 1, -1) - 1j * right, right)
        right = np.where(is_first, right + 1j * np.roll(right, -1, -1), second)
    return dataclasses.replace(_geev(settings, operands, [w, left, right, info]), packed=None)


def _gees(settings: Settings, operands: Arrays, results: Arrays) -> Meaning:
    has_vectors = settings["mode"] == "V"
    return Meaning(Schur(not has_vectors), results[: 2 if has_vectors else 1], results[-1] != 0)


def _gehrd(settings: Settings, operands: Arrays, results: Arrays) -> Meaning:
    return Meaning(Hessenberg(), results[:2], results[-1] != 0)


def _sytrd(settings: Settings, operands: Arrays, results: Arrays) -> Meaning:
    return Meaning(Tridiagonal(_is_upper(settings)), results[:4], results[-1] != 0)


def _gtsv(settings: Settings, operands: Arrays, results: Arrays) -> Meaning:
    return Meaning(TridiagonalSolve(), [results[3]], results[-1] != 0, _at(3))


def _update(settings: Settings, operands: Arrays, results: Arrays) -> Meaning:
    return Meaning(CholeskyUpdate(), results[:1])


def _syrk(settings: Settings, operands: Arrays, results: Arrays) -> Meaning:
    return Meaning(SymmetricProduct(float(operands[2]), float(operands[3])), results)


_MEANINGS: dict[str, Callable[[Settings, Arrays, Arrays], Meaning]] = {
    target: meaning
    for targets, meaning in (
        (lapack("potrf") + on_gpus("solver_potrf_ffi"), _potrf),
        (lapack("getrf") + on_gpus("solver_getrf_ffi"), _getrf),
        ((*lapack("geqrf"), *on_gpus("solver_geqrf_ffi"), "Qr"), _geqrf),
        (lapack("geqp3") + on_gpus("hybrid_geqp3"), _geqp3),
        (lapack("syevd", "heevd") + on_gpus("solver_syevd_ffi"), _syevd),
        (lapack("gesdd") + on_gpus("solver_gesdd_ffi"), _svd(None)),
        (lapack("gesvd") + on_gpus("solver_gesvd_ffi"), _svd("qr")),
        (on_gpus("solver_gesvdj_ffi"), _svd("jacobi", gives_v=True)),
        (on_gpus("solver_gesvdp_ffi"), _svd("polar", gives_v=True)),
        (lapack("geev") + on_gpus("hybrid_eig_real", "hybrid_eig_comp"), _geev),
        (on_gpus("solver_geev_ffi"), _cusolver_geev),
        (lapack("gees"), _gees),
        (lapack("gehrd"), _gehrd),
        (lapack("sytrd", "hetrd") + on_gpus("solver_sytrd_ffi"), _sytrd),
        (lapack("gtsv"), _gtsv),
        (on_gpus("_cholesky_update_ffi"), _update),
        (on_gpus("solver_syrk_ffi"), _syrk),
    )
    for target in targets
}


@dataclasses.dataclass(frozen=True)
class LibraryCall(Opaque):
    """A factorisation by LAPACK or cuSOLVER in a user's program. Residuals judge it there, on its real operands."""

    target: str = dataclasses.field(default="", metadata=LINKED)
    settings: tuple[tuple[str, str], ...] = dataclasses.field(default=(), metadata=LINKED)
    others: tuple[Type, ...] = dataclasses.field(default=(), metadata=LINKED)
    """Its results after the first."""
    kind = "library_call"
    reads = tuple(_MEANINGS)
    why_undrawn = "JAX makes these calls itself, for the routines that `linalg` draws."

    def infer(self, *operands: Type) -> tuple[Type, ...]:  # type: ignore[override]
        require(self.target in _MEANINGS, f"target={self.target!r:.60} is no call that opsuite knows")
        return super().infer(*operands), *self.others

    def enclose(self, at: Site, *operands: Enclosure) -> Sequence[Enclosure]:  # type: ignore[override]
        return [Opaque("", x.type.shape, x.type.dtype).enclose(at) for x in at.node.results]

    def meaning(self, operands: Arrays, results: Arrays) -> Meaning:
        """Of widened arrays."""
        return _MEANINGS[self.target](dict(self.settings), operands, results)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Sequence[Node]:
        target = op.attributes["call_target_name"]
        first, *others = op.results
        settings = () if target == "Qr" else tuple(settings_of(op).items())
        step = cls(f"custom call {target}", first.shape, first.dtype, target, settings, tuple(others))
        return program.apply(step, *op.operands).results
