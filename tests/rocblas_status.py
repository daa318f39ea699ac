"""A model of the status that rocBLAS returns. It places `GemmCall.size_mistake` among rocBLAS's other checks."""

import dataclasses
import enum

from opsuite.ops.gemm.geometry import FUNCTIONS
from opsuite.ops.gemm.rocblas import GemmCall


class Status(enum.IntEnum):
    """The members of `rocblas_status` that an argument check can give."""

    SUCCESS = 0
    INVALID_HANDLE = 1
    INVALID_POINTER = 3
    INVALID_SIZE = 4
    INVALID_VALUE = 11


@dataclasses.dataclass(frozen=True, kw_only=True)
class CheckedCall(GemmCall):
    d_points_to_c: bool = False
    """Gives a separate D, with its own `ldd` and type, the address of C."""
    null: tuple[str, ...] = ()
    """Which of `handle`, `alpha`, `beta`, `a`, `b`, `c` and `d` are null pointers."""

    def status(self, year: int = 2024) -> Status:
        """What the rocBLAS of 2021 or of 2024 returns. The first check that applies decides."""
        if "handle" in self.null:
            return Status.INVALID_HANDLE
        if year >= 2024 and not {self.trans_a, self.trans_b} <= {"N", "T", "C"}:
            return Status.INVALID_VALUE
        if self.size_mistake():
            return Status.INVALID_SIZE
        if 0 in (self.m, self.n, self._count()):
            return Status.SUCCESS
        if set(self.null) & self._needed_pointers(year):
            return Status.INVALID_POINTER
        if year >= 2024 and self._has_d() and self.d_points_to_c:
            if self.ldc != self.ldd:
                return Status.INVALID_SIZE
            if self.c_type != self.d_type:
                return Status.INVALID_VALUE
        return Status.SUCCESS

    def _needed_pointers(self, year: int) -> set[str]:
        (alpha, beta), plain = self.scalars, FUNCTIONS[self.function][0] == "plain"
        needed = {"beta", "alpha"} if self.k else {"beta"}
        if plain and beta == 1 and not (self.k and alpha):
            return needed
        if self.k and (alpha or (plain and year < 2024)):
            needed |= {"a", "b"}
        return needed | ({"c"} if plain else {"c", "d"} if beta else {"d"})
