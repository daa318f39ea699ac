"""Moves whose start is known only at run time, and is clamped so that the piece lies inside the array."""

import dataclasses

import numpy as np

from opsuite.errors import require
from opsuite.program.graph import Type, call
from opsuite.program.moves import Move


@dataclasses.dataclass(frozen=True)
class _Dynamic(Move):
    axis: int
    start: int

    def _check(self, whole: Type, size: int) -> None:
        require(0 <= self.start < 2**31 and 0 <= size <= whole.shape[self.axis], f"{self} does not fit {whole}")

    def _index(self, whole: np.ndarray, size: int) -> tuple[slice, ...]:
        start = min(self.start, whole.shape[self.axis] - size)
        return *[slice(None)] * self.axis, slice(start, start + size)

    @property
    def _hidden_start(self) -> str:
        """Without the barrier XLA would make the move a static one."""
        return call("lax.optimization_barrier", f"jnp.array({self.start})")


@dataclasses.dataclass(frozen=True)
class DynamicSlice(_Dynamic):
    size: int

    def infer(self, *operands: Type) -> Type:
        self._check(operands[0], self.size)
        return operands[0].with_axis(self.axis, self.size)

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return operands[0][self._index(operands[0], self.size)]

    def call(self, *operands: str) -> str:
        return call("lax.dynamic_slice_in_dim", *operands, self._hidden_start, self.size, self.axis)


@dataclasses.dataclass(frozen=True)
class DynamicUpdate(_Dynamic):
    """Writes its second operand into its first."""

    def infer(self, *operands: Type) -> Type:
        self._check(operands[0], operands[1].shape[self.axis])
        return operands[0]

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        whole, piece = operands
        result = whole.astype(np.result_type(whole, piece))
        result[self._index(whole, piece.shape[self.axis])] = piece
        return result

    def call(self, *operands: str) -> str:
        return call("lax.dynamic_update_slice_in_dim", *operands, self._hidden_start, self.axis)
