"""The regularised incomplete gamma and beta functions. JAX lowers each to a loop over a series or a fraction."""

import abc
import importlib
import itertools
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from opsuite.program.constant import full
from opsuite.program.enclosure import Enclosure, gap
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node
from opsuite.program.outside import FLOATS, Draft
from opsuite.steps.allowances import wide_ulps
from opsuite.steps.arithmetic import Add, Divide
from opsuite.steps.comparisons import Abs, Clamp
from opsuite.steps.elementwise import Elementwise
from opsuite.steps.functions import from_scipy
from opsuite.steps.special import LANCZOS_ULPS

# Nothing is published. Each is the exponential of a few logarithms, times a sum of some dozens of terms.
_SUMMED_ULPS = 32
# Beyond this a parameter needs more terms than JAX takes, or leaves the exponent no digit.
_LARGEST = 1000


def between(g: Draft, x: Node, low: float, high: float) -> Node:
    """The size of `x`, kept to a range."""
    return g.apply(Clamp(), full(g.program, low, x.type), g.apply(Abs(), x), full(g.program, high, x.type))


def _log_gamma_terms(a: np.ndarray) -> np.ndarray:
    """The size of the terms that XLA gets the logarithm of the gamma function from."""
    return from_scipy("gammaln")(a + 8) + abs(np.log(a))


class Incomplete(Elementwise):
    """Monotone in each operand. It is judged where all are positive and of moderate size."""

    takes = FLOATS
    weight = 1
    scipy_name: ClassVar[str]

    @abc.abstractmethod
    def exponent(self, *operands: np.ndarray) -> np.ndarray:
        """The sum of the sizes of the logarithms."""

    @abc.abstractmethod
    def is_complement(self, *operands: np.ndarray) -> np.ndarray | bool:
        """Where it may be small, and still be worked out as a difference with 1."""

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        function = getattr(importlib.import_module("scipy.special"), self.scipy_name)
        values = [x.value for x in operands]
        value = np.asarray(function(*values))
        corners = itertools.product(*(x.ends(at.ulps(1, 0)) for x in operands))
        moved = np.max([gap(function(*corner), value) for corner in corners], 0)
        summed = at.ulps(_SUMMED_ULPS + wide_ulps(at, "exp"), 1)
        relative = summed + at.ulps(wide_ulps(at, "log") + LANCZOS_ULPS, 0) * self.exponent(*values)
        error = moved + relative * (value + moved + self.is_complement(*values)) + _LARGEST * at.format.tiny
        is_judged = np.all([(x.value > x.radius) & (x.value < _LARGEST) for x in operands], 0)
        return at.approximate(value, error).opened(~is_judged)

    @classmethod
    def draw_operands(cls, g: Draft) -> Sequence[Node]:
        return [between(g, x, 0.125, 24) for x in super().draw_operands(g)]


class LowerGamma(Incomplete):
    """The regularised lower incomplete gamma function of a and x. It is judged where both are between 0 and 1,000."""

    kind = "igamma"
    function = "igamma"
    arity = 2
    reads = ()
    scipy_name = "gammainc"

    def exponent(self, *operands: np.ndarray) -> np.ndarray:
        a, x = operands
        return a * abs(np.log(x)) + x + _log_gamma_terms(a)

    def is_complement(self, *operands: np.ndarray) -> np.ndarray | bool:
        return False


class UpperGamma(LowerGamma):
    """1 - igamma(a, x)."""

    kind = "igammac"
    function = "igammac"
    reads = ()
    scipy_name = "gammaincc"

    def is_complement(self, *operands: np.ndarray) -> np.ndarray | bool:
        a, x = operands
        return x <= np.maximum(a, 1) * 1.01


class IncompleteBeta(Incomplete):
    """The regularised incomplete beta function of a, b and x. It is judged where a and b are between 0 and 1,000."""

    kind = "betainc"
    function = "betainc"
    arity = 3
    reads = ()
    scipy_name = "betainc"

    def exponent(self, *operands: np.ndarray) -> np.ndarray:
        a, b, x = operands
        return a * abs(np.log(x)) + b * abs(np.log1p(-x)) + sum(map(_log_gamma_terms, (a, b, a + b)))

    def is_complement(self, *operands: np.ndarray) -> np.ndarray | bool:
        a, b, x = operands
        return x >= 0.99 * (a + 1) / (a + b + 2)

    @classmethod
    def draw_operands(cls, g: Draft) -> Sequence[Node]:
        a, b, x = super().draw_operands(g)
        return a, b, g.apply(Divide(), x, g.apply(Add(), x, full(g.program, 3, x.type)))
