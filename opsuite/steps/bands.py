"""Solves stacks of tridiagonal systems in float64, without ever forming their matrices."""

import importlib

import numpy as np

from opsuite.steps.equations import banded_norm, column

_ITERATIONS = 5


class Bands:
    """The matrices stand along the diagonal of one, which LAPACK factorises. Each is scaled to a norm of 1."""

    def __init__(self, below: np.ndarray, diagonal: np.ndarray, above: np.ndarray):
        self._shape = diagonal.shape
        norms = banded_norm(below, diagonal, above)
        self._scales = column(np.where(norms > 0, norms, 1))
        packed = np.zeros((4, *self._shape), diagonal.dtype)
        packed[1, :, 1:] = above[:, :-1]
        packed[2] = diagonal
        packed[3, :, :-1] = below[:, 1:]
        lapack = importlib.import_module("scipy.linalg").get_lapack_funcs
        factorise, self._substitute = lapack(("gbtrf", "gbtrs"), [packed])
        self._factors, self._pivots, _ = factorise((packed / self._scales).reshape(4, -1), 1, 1)
        # Dividing by such a pivot would give an infinity, which would spread to the other matrices.
        is_null = abs(self._factors[2]) < np.finfo(float).eps ** 2
        self._factors[2, is_null] = 1
        self._is_singular = is_null.reshape(self._shape).any(-1)

    def solution(self, b: np.ndarray) -> np.ndarray:
        """NaN where the matrix is singular."""
        sizes = abs(b).max((-2, -1), keepdims=True)
        sizes = np.where(sizes > 0, sizes, 1)
        x = self._solved(b / sizes) * (sizes / column(self._scales))
        return np.where(self._is_singular[:, None, None], np.nan, x)

    def condition(self) -> np.ndarray:
        """An estimate by inverse iteration, which may be off by a factor of about two."""
        x = np.cos(np.arange(1, self._shape[1] + 1) ** 2.0) + np.zeros((self._shape[0], 1), self._factors.dtype)
        x = column(x)
        for turn in range(2 * _ITERATIONS):
            x = self._solved(np.nan_to_num(x / np.linalg.norm(x, axis=-2, keepdims=True)), by_adjoint=turn % 2 == 1)
        lengths = np.linalg.norm(x[..., 0], axis=-1)
        return np.where(self._is_singular | ~(lengths > 0), np.inf, lengths)

    def _solved(self, b: np.ndarray, by_adjoint: bool = False) -> np.ndarray:
        stacked = b.reshape(-1, b.shape[-1])
        x, _ = self._substitute(self._factors, 1, 1, stacked, self._pivots, trans=2 if by_adjoint else 0)
        return x.reshape(b.shape)
