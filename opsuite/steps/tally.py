"""A reduction that is too long to list, over values that repeat: each value counts as often as it occurs."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from opsuite.program.graph import Node
from opsuite.program.places import strides_of
from opsuite.program.sampling import Sampler
from opsuite.program.types import Shape, Type
from opsuite.steps.combining import Combiner, Combining

TALLIED = ("add", "maximum", "minimum", "and", "or")


@dataclasses.dataclass(frozen=True, eq=False)
class Tally(Combining):
    """Its operand is one period of the values."""

    counts: np.ndarray
    """At [element of the result..., value]."""

    @staticmethod
    def of(sampler: Sampler, x: Node, axes: Sequence[int], starts: np.ndarray, period: int, combiner: Combiner) -> Node:
        """The reductions of `x` along `axes` from each of the places `starts`."""
        sampler.spend(starts.size * period)
        sampler.is_blunt |= combiner != "add"
        from_zero = _counts(x.type.shape, axes, period)
        counts = from_zero[(np.arange(period) - starts[..., None]) % period]
        return sampler.apply(Tally(counts, combiner=combiner), sampler.at(x, np.arange(period)))

    def infer(self, *operands: Type) -> Type:
        return operands[0].with_shape(self.counts.shape[:-1])

    def combined(self, ufunc: np.ufunc, start: complex, *operands: np.ndarray) -> np.ndarray:
        terms = operands[0] * self.counts.astype(operands[0].dtype) if ufunc is np.add else operands[0]
        return ufunc.reduce(np.broadcast_to(terms, self.counts.shape), -1, initial=start, where=self.counts > 0)

    def adjoint(self, slot: int, shape: Shape, *operands: np.ndarray) -> np.ndarray:
        raise NotImplementedError("a sample is not differentiated")

    def work(self, result: Type, *operands: Type) -> int:
        """That of the sums which it stands for, since the rules for rounding read their length from this."""
        return int(self.counts.sum())

    def call(self, *operands: str) -> str:
        raise NotImplementedError("only the reference evaluates a sample")


def _counts(shape: Shape, axes: Sequence[int], period: int) -> np.ndarray:
    """How many of the places along these axes leave each remainder."""
    spectrum = np.ones(period // 2 + 1, complex)
    for axis in axes:
        rounds, rest = divmod(shape[axis], period)
        remainders = np.arange(period) * (strides_of(shape)[axis] % period) % period
        counts = np.bincount(remainders, rounds + (np.arange(period) < rest), period)
        spectrum *= np.fft.rfft(counts)  # The remainders of the axes add up, so their counts are convolved.
    return np.rint(np.fft.irfft(spectrum, period)).astype(np.int64)
