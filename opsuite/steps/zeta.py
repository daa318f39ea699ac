"""Hurwitz's zeta function, and the polygamma functions that follow from it."""

import importlib
from collections.abc import Sequence

import numpy as np

from opsuite.program.constant import full
from opsuite.program.enclosure import Enclosure, gap
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node
from opsuite.program.outside import FLOATS, Draft
from opsuite.steps.allowances import wide_ulps
from opsuite.steps.elementwise import Elementwise
from opsuite.steps.incomplete import between

# Nothing is published. XLA sums a dozen powers, each an exponential of a product, and polygamma adds two more factors.
_SUMMED_ULPS = 16


class Zeta(Elementwise):
    """The sum of (q + k) to the power of -x, over k from 0. It is judged where x is above 1 and q above 0."""

    kind = "zeta"
    function = "zeta"
    arity = 2
    takes = FLOATS
    reads = ("chlo.zeta",)
    weight = 1

    def exact(self, x: np.ndarray, q: np.ndarray) -> np.ndarray:
        return importlib.import_module("scipy.special").zeta(x, q)

    def is_defined(self, x: Enclosure) -> np.ndarray:
        return x.value - x.radius > 1

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        x, q = operands
        value = np.asarray(self.exact(x.value, q.value))
        corners = [self.exact(a, b) for a in x.ends() for b in q.ends(at.ulps(2, 0))]
        moved = np.max([gap(corner, value) for corner in corners], 0)
        exponent = (abs(x.value) + 1) * (1 + abs(np.log(q.value)) + np.log1p(abs(x.value)))
        relative = at.ulps(_SUMMED_ULPS + wide_ulps(at, "exp"), 1) + at.ulps(wide_ulps(at, "log") + 1, 0) * exponent
        error = moved + relative * (abs(value) + moved + self.floor(x))
        return at.approximate(value, error).opened(~(self.is_defined(x) & (q.value - q.radius > 0)))

    def floor(self, x: Enclosure) -> np.ndarray | float:
        """The size of its terms, where they cancel."""
        return 0.0

    @classmethod
    def draw_operands(cls, g: Draft) -> Sequence[Node]:
        x, q = super().draw_operands(g)
        return between(g, x, 1.5, 8), between(g, q, 0.25, 24)


class Polygamma(Zeta):
    """Derivative number n of the digamma function. It is judged where n is a whole number and x is above 0."""

    kind = "polygamma"
    function = "polygamma"
    reads = ("chlo.polygamma",)

    def exact(self, x: np.ndarray, q: np.ndarray) -> np.ndarray:
        return importlib.import_module("scipy.special").polygamma(x, q)

    def is_defined(self, x: Enclosure) -> np.ndarray:
        return (x.radius == 0) & (x.value >= 0) & (x.value == np.round(x.value))

    def floor(self, x: Enclosure) -> np.ndarray | float:
        return np.where(x.value == 0, 4.0, 0.0)

    @classmethod
    def draw_operands(cls, g: Draft) -> Sequence[Node]:
        x = between(g, g.operand(FLOATS), 0.25, 24)
        return full(g.program, g.choices.integer(0, 3), x.type), x
