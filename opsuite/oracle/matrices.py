"""Data for the operands of linear algebra. As in `data.py`, none of this may change what it gives."""

import dataclasses
import math
from typing import Literal

import numpy as np

from opsuite.errors import require
from opsuite.oracle import arrays
from opsuite.oracle.data import Recipe
from opsuite.oracle.expression import Call, Expression
from opsuite.program.dtypes import DTYPES
from opsuite.program.enclosure import Enclosure
from opsuite.program.types import Input, Role

Family = Literal[
    "well conditioned",
    "random",
    "integers",
    "repeated",
    "clustered",
    "sparse",
    "ill conditioned",
    "deficient rank",
    "all ones",
    "first is zero",
    "graded",
]
_OF_ENTRIES = ("random", "integers", "sparse", "all ones", "graded")
_BANDS = ("subdiagonal", "diagonal", "superdiagonal")


@dataclasses.dataclass(frozen=True)
class Matrices(Recipe):
    """Of the form that the input's role asks for. What must not be read holds other numbers, or is poisoned."""

    family: Family = "well conditioned"
    range: float = 0.0
    """How far its entries lie toward an end of the type, from -1 to 1."""
    kind = "matrices"

    def check(self, spec: Input) -> None:
        require(spec.role and spec.role.kind == "matrix" and spec.type.inexact, "the input holds no matrices")
        require(abs(self.range) < 1, "range must be between -1 and 1")

    def enclosure(self, spec: Input, array: np.ndarray) -> Enclosure:
        return Enclosure.of(array, spec.type.dtype)

    def expression(self, spec: Input) -> Expression:
        role = spec.role
        dtype = DTYPES[spec.type.dtype]
        assert role and dtype.format
        shape = (spec.type.without(*role.axes).size, *(spec.type.shape[axis] for axis in role.axes))
        wide = np.dtype(complex if dtype.kind == "complex" else float)
        stack = _Stack(shape, wide, self.seed_for(spec) % 2**24, dtype.format.digits, self.family)
        matrices = stack.of(role)
        scale = 1.0
        if role.form not in ("reflectors", "taus"):
            scale = 2.0 ** round(self.range * math.log2(dtype.format.largest))
        if role.read != "all":
            matrices = Call(arrays.make_unread, matrices, stack.integers(3, salt=1), role.read, self.poisoned)
        return Call(arrays.make_arranged, matrices, spec.type.shape, dtype.numpy, role.axes, scale)


@dataclasses.dataclass(frozen=True)
class _Stack:
    shape: tuple[int, ...]
    dtype: np.dtype
    seed: int
    digits: int
    family: Family

    def of(self, role: Role) -> Call:
        if role.form == "reflectors":
            return Call(arrays.make_reflectors, self.integers(7))
        if role.form == "taus":
            picks = Call(arrays.data, self.shape, np.dtype("int64"), self.seed, 0, 4)
            return Call(arrays.make_taus, picks, role.extent, self.dtype.kind == "c")
        if role.form in _BANDS:
            is_dominant = self.family == "well conditioned"
            return Call(arrays.make_band, self._entries(), role.form, 4 if is_dominant else 0)
        if role.form == "factor":
            return Call(arrays.make_factor, self._matrices("triangular"))
        return self._matrices(role.form)

    def integers(self, top: int, salt: int = 0, holes: int = 0) -> Call:
        return Call(arrays.data, self.shape, self.dtype, self.seed + salt, 1, top, signed=True, holes=holes)

    def _matrices(self, form: str) -> Call:
        count, rows, columns = self.shape
        is_symmetric = form in ("hermitian", "definite")
        if self.family in _OF_ENTRIES:
            matrices = Call(arrays.make_symmetric, self._entries(), form) if is_symmetric else self._entries()
            if self.family == "graded":
                return Call(arrays.make_graded, matrices, self.digits // (3 if is_symmetric else 2), is_symmetric)
            return matrices
        spectrum = Call(arrays.make_spectrum, count, min(rows, columns), self.family, self.digits)
        rest = rows, columns, self.dtype.kind == "c", self.seed
        if form != "triangular":
            return Call(arrays.make_rotated, spectrum, *rest, form)
        even = Call(arrays.make_spectrum, count, rows, "well conditioned", self.digits)
        return Call(arrays.make_triangular, Call(arrays.make_rotated, even, *rest, "general"), spectrum)

    def _entries(self) -> Call:
        if self.family == "all ones":
            return Call(arrays.data, self.shape, self.dtype, self.seed, 1, 1)
        if self.family == "integers":
            return self.integers(3, holes=7)
        if self.family == "sparse":
            return Call(arrays.data, self.shape, self.dtype, self.seed, 1, 3, signed=True, period=3)
        # Sums of products of so few bits are exact, and so the same with any library.
        return Call(arrays.data, self.shape, self.dtype, self.seed, 1, 2**16, signed=True, scale=2.0**-16)


class SpectrumOfReal(Recipe):
    """Numbers that are half of the Fourier transform of real data."""

    kind = "spectrum"

    def check(self, spec: Input) -> None:
        super().check(spec)
        require(spec.role and spec.role.kind == "spectrum", "the input holds no spectrum")

    def expression(self, spec: Input) -> Expression:
        assert spec.role
        return Call(arrays.make_spectrum_of_real, super().expression(spec), spec.role.axes, spec.role.extent)
