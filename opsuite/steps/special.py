"""CHLO's functions that NumPy lacks, and the neighbour of a float."""

import numpy as np

from opsuite.program.dtypes import DTYPES, F64, widen
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.outside import FLOATS
from opsuite.steps import gamma
from opsuite.steps.allowances import is_flat, wide_ulps
from opsuite.steps.comparisons import undecided
from opsuite.steps.elementwise import Elementwise
from opsuite.steps.functions import Client, Function, from_scipy

LANCZOS_ULPS = 14
_REFERENCE_ULPS = 16


class OfGamma(Client):
    """Has poles at 0, -1, -2 and so on, where nothing is promised."""

    takes = FLOATS

    def reference_noise(self, x: np.ndarray) -> np.ndarray:
        """It too is a difference, and so loses its digits near a zero."""
        return _REFERENCE_ULPS * float(np.finfo(np.longdouble).eps) * np.nan_to_num(abs(type(self).numpy(abs(x) + 12)))

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        (x,) = operands
        result = super().enclose(at, x)
        if at.is_alone and not is_flat(at):
            return result.widened(self.reference_noise(x.value)) if at.format == F64 else result
        # XLA computes it as a difference of terms as large as this, also where it is itself near zero.
        terms = abs(type(self).numpy(abs(x.value) + 8))
        ulps = wide_ulps(at, "log")
        return result.widened(at.ulps(ulps if is_flat(at) else ulps + LANCZOS_ULPS, 0) * terms)

    def spread(self, value: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return np.where(np.ceil(low) <= np.minimum(high, 0), np.inf, super().spread(value, low, high))


class LogGamma(OfGamma):
    """The logarithm of the gamma function's absolute value."""

    kind = "lgamma"
    also_reads = ("cpu_lgamma_ffi",)
    precise = gamma.log_gamma
    numpy = lambda x: np.where(np.isinf(x), np.inf, from_scipy("gammaln")(x))  # SciPy's is negative at minus infinity.


class Digamma(OfGamma):
    """The derivative of the logarithm of the gamma function."""

    kind = "digamma"
    numpy = from_scipy("digamma")
    also_reads = ("cpu_digamma_ffi",)
    precise = gamma.digamma


class ScaledBessel(Client):
    """The modified Bessel function of the first kind and order 1, times exp(-abs(x))."""

    kind = "bessel_i1e"
    numpy = from_scipy("i1e")
    takes = FLOATS
    precise = lambda x: from_scipy("i1e")(x.astype(float))
    reference_ulps = 8

    def spread(self, value: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return (high - low) / 4  # Its slope is at most a half.


class ScaledBesselOfOrderZero(Function):
    """The modified Bessel function of the first kind and order 0, times exp(-abs(x))."""

    kind = "bessel_i0e"
    function = "bessel_i0e"
    numpy = from_scipy("i0e")
    takes = FLOATS
    reads = ()
    precise = lambda x: from_scipy("i0e")(x.astype(float))
    reference_ulps = 8

    def spread(self, value: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        at_peak = np.where(low * high <= 0, 1 - value, 0)
        return np.maximum(super().spread(value, low, high), at_peak)


class NextAfter(Elementwise):
    """The float next to its first operand, in the direction of the second."""

    kind = "next_after"
    function = "nextafter"
    arity = 2
    takes = FLOATS
    reads = ("chlo.next_after",)
    weight = 1
    inverses = ("subtract", "compare")

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure:
        x, y = operands
        own = DTYPES[at.dtype].numpy
        value = widen(np.asarray(np.nextafter(x.value.astype(own), y.value.astype(own))), at.dtype)
        result = Enclosure.of(value, at.dtype).widened(0.0)
        return result.opened((x.radius > 0) | undecided(x, y) | (DTYPES[at.dtype].bits <= 8))
