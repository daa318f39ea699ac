"""The functions that a sweep takes, each with its true derivative by a formula that neither cancels nor overflows."""

import dataclasses
import difflib
import importlib
import math
from collections.abc import Callable

import numpy as np

from opsuite.errors import CaseError
from opsuite.program.step import KINDS, Step
from opsuite.steps import gamma
from opsuite.steps.functions import from_scipy
from opsuite.steps.terms import Term

Formula = Callable[..., np.ndarray]
CONVERT = "convert_element_type"


@dataclasses.dataclass(frozen=True)
class Swept:
    kind: str
    """Of its step."""
    exact: Formula | None = None
    """Where its step has none."""
    ulps: float | None = None
    """Its budget, where the table has none because IEEE 754 says what it gives."""
    slopes: tuple[Formula, ...] = ()
    """The derivative in each operand."""
    slope_uses: str = "div"
    """The function that a derivative needs, besides its own."""
    roundings: int = 4
    """Of a derivative's own formula, in the last place of float32 or float64."""
    conditioned: bool = False
    """Whether any formula for the derivative rounds something like the argument, as exp(-x * x) does."""
    naive: Callable[[Term], Term] | None = None
    """A textbook's derivative that loses more than its step's does."""
    cancelling: Formula | None = None
    """The size of the terms that the textbook's derivative subtracts, where its step has no derivative."""
    only_real: bool = False
    """Although its step takes complex numbers."""

    @property
    def step(self) -> type[Step]:
        return KINDS[self.kind]

    @property
    def arity(self) -> int:
        return getattr(self.step, "arity", 1)

    @property
    def takes_complex(self) -> bool:
        return "complex" in getattr(self.step, "takes", ()) and not self.only_real


def _of_double(name: str) -> Formula:
    return lambda x: from_scipy(name)(x.astype(float))


def _log_of_two(x: np.ndarray) -> np.ndarray:
    return np.log(np.full((), 2, x.real.dtype))


def _sech_squared(x: np.ndarray) -> np.ndarray:
    decay = np.exp(np.where(x.real < 0, x, -x))
    return (2 * decay / (1 + decay * decay)) ** 2


def _gaussian(x: np.ndarray) -> np.ndarray:
    return np.exp(-x * x) * (2 / math.sqrt(math.pi))


def _root_of_sum(x: np.ndarray, term: int) -> np.ndarray:
    """An addition would turn an imaginary part of -0 into +0, which is the other side of the cut."""
    return np.sqrt(x - -term)


def _of_arcsine(x: np.ndarray) -> np.ndarray:
    return 1 / (_root_of_sum(-x, 1) * _root_of_sum(x, 1))


def _of_arccosh(x: np.ndarray) -> np.ndarray:
    return 1 / (_root_of_sum(x, -1) * _root_of_sum(x, 1))


def _of_arcsinh(x: np.ndarray) -> np.ndarray:
    if x.dtype.kind != "c":
        return 1 / np.hypot(x, 1)
    turned = np.empty_like(x)
    turned.real = -x.imag
    turned.imag = x.real
    return _of_arcsine(turned)


def _of_arctangent(x: np.ndarray) -> np.ndarray:
    return 1 / (x - 1j) / (x + 1j) if x.dtype.kind == "c" else 1 / (1 + x * x)


def _of_erf_inverse(x: np.ndarray) -> np.ndarray:
    return 1 / _gaussian(_of_double("erfinv")(x))


def _trigamma(x: np.ndarray) -> np.ndarray:
    """By reflection for a negative argument, where SciPy would add a term for each unit of it."""
    zeta = importlib.import_module("scipy.special").zeta
    positive = zeta(2, np.where(x < 0, 1 - x, x).astype(float))
    return np.where(x < 0, (math.pi / np.sin(math.pi * (x - np.round(x)))) ** 2 - positive, positive)


def _of_scaled_bessel(x: np.ndarray) -> np.ndarray:
    """The derivative of i1e is i0e - (1 + 1 / x) i1e. Far from 0 that cancels, and its asymptotic series does not."""
    size = abs(x)
    near = _of_double("i0e")(size) - (1 + 1 / size) * _of_double("i1e")(size)
    term = 1 / np.sqrt(2 * math.pi * size)
    far = np.zeros_like(size)
    for k in range(24):
        far = far - (k + 0.5) * term / size
        term = term * ((2 * k + 1) ** 2 - 4) / (8 * (k + 1) * size)
    return np.select([size == 0, size < 25], [0.5, near], far)


def _naive_logistic(x: Term) -> Term:
    decay = (-x)("exponential")
    return decay / ((decay + 1) * (decay + 1))


def _rounded_away(x: np.ndarray) -> np.ndarray:
    return np.where(abs(x - np.trunc(x)) == 0.5, np.trunc(x) + np.sign(x), np.rint(x))


SWEPT = {
    "exp": Swept("exponential", slopes=(np.exp,)),
    "expm1": Swept("exponential_minus_one", slopes=(np.exp,), slope_uses="exp"),
    "exp2": Swept("exp2", slopes=(lambda x: np.exp2(x) * _log_of_two(x),), slope_uses="log"),
    "log": Swept("log", slopes=(lambda x: 1 / x,)),
    "log1p": Swept("log_plus_one", slopes=(lambda x: 1 / (1 + x),)),
    "log2": Swept("log2", slopes=(lambda x: 1 / x / _log_of_two(x),)),
    "logistic": Swept(
        "logistic", slopes=(lambda x: _sech_squared(x / 2) / 4,), slope_uses="exp", naive=_naive_logistic
    ),
    "tanh": Swept("tanh", slopes=(_sech_squared,), slope_uses="logistic"),
    "sqrt": Swept("sqrt", slopes=(lambda x: 0.5 / np.sqrt(x),)),
    "rsqrt": Swept("rsqrt", slopes=(lambda x: -0.5 / x / np.sqrt(x),)),
    "cbrt": Swept("cbrt", slopes=(lambda x: 1 / np.cbrt(x) ** 2 / 3,)),
    "sin": Swept("sine", slopes=(np.cos,), slope_uses="cos"),
    "cos": Swept("cosine", slopes=(lambda x: -np.sin(x),), slope_uses="sin"),
    "tan": Swept("tan", slopes=(lambda x: (1 / np.cos(x)) ** 2,)),
    "asin": Swept("asin", slopes=(_of_arcsine,), slope_uses="rsqrt"),
    "acos": Swept("acos", slopes=(lambda x: -_of_arcsine(x),), slope_uses="rsqrt"),
    "atan": Swept("atan", slopes=(_of_arctangent,)),
    "sinh": Swept("sinh", slopes=(np.cosh,), slope_uses="cosh"),
    "cosh": Swept("cosh", slopes=(np.sinh,), slope_uses="sinh"),
    "asinh": Swept("asinh", slopes=(_of_arcsinh,), slope_uses="rsqrt"),
    "acosh": Swept(
        "acosh",
        slopes=(_of_arccosh,),
        slope_uses="rsqrt",
        naive=lambda x: (x * x - 1)("rsqrt"),
    ),
    "atanh": Swept("atanh", slopes=(lambda x: 1 / (1 - x) / (1 + x),), naive=lambda x: 1 / (1 - x * x)),
    "erf": Swept("erf", slopes=(_gaussian,), slope_uses="exp", conditioned=True),
    "erfc": Swept("erfc", slopes=(lambda x: -_gaussian(x),), slope_uses="exp", conditioned=True),
    "erf_inv": Swept("erf_inv", slopes=(_of_erf_inverse,), slope_uses="exp", conditioned=True),
    "lgamma": Swept("lgamma", slopes=(gamma.digamma,), slope_uses="digamma", conditioned=True),
    "digamma": Swept("digamma", slopes=(_trigamma,), slope_uses="pow", roundings=24, conditioned=True),
    "bessel_i0e": Swept("bessel_i0e"),
    "bessel_i1e": Swept("bessel_i1e", slopes=(_of_scaled_bessel,), conditioned=True, cancelling=_of_double("i0e")),
    "abs": Swept("abs", np.abs, ulps=0, slopes=(lambda x: x / abs(x),)),
    "div": Swept("divide", np.divide, slopes=(lambda x, y: 1 / y, lambda x, y: -x / y / y)),
    "rem": Swept(
        "remainder",
        np.fmod,
        ulps=0,
        slopes=(lambda x, y: np.ones_like(x), lambda x, y: -np.trunc(x / y)),
        conditioned=True,
    ),
    "pow": Swept(
        "power",
        np.power,
        slopes=(lambda x, y: y * (x**y / x), lambda x, y: np.log(x) * x**y),
        slope_uses="log",
        conditioned=True,
    ),
    "atan2": Swept(
        "atan2",
        np.arctan2,
        slopes=(lambda x, y: y / np.hypot(x, y) / np.hypot(x, y), lambda x, y: -x / np.hypot(x, y) / np.hypot(x, y)),
    ),
    "add": Swept("add", np.add, ulps=0.5, only_real=True),
    "sub": Swept("subtract", np.subtract, ulps=0.5, only_real=True),
    "mul": Swept("multiply", np.multiply, ulps=0.5, only_real=True),
    "max": Swept("maximum", np.maximum, ulps=0, only_real=True),
    "min": Swept("minimum", np.minimum, ulps=0, only_real=True),
    "neg": Swept("negate", np.negative, ulps=0, only_real=True),
    "sign": Swept("sign", np.sign, ulps=0, only_real=True),
    "floor": Swept("floor", np.floor, ulps=0),
    "ceil": Swept("ceil", np.ceil, ulps=0),
    "round": Swept("round_nearest_afz", _rounded_away, ulps=0),
    "nextafter": Swept("next_after", ulps=0),
    CONVERT: Swept("convert", np.asarray, ulps=0.5),
}
"""By their names in `jax.lax`."""

_OTHER_NAMES = {
    **{swept.kind: name for name, swept in SWEPT.items()},
    **{f"arc{name[1:]}": name for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh", "atan2")},
    "sigmoid": "logistic",
    "expit": "logistic",
    "erfinv": "erf_inv",
    "gammaln": "lgamma",
    "i0e": "bessel_i0e",
    "i1e": "bessel_i1e",
    "absolute": "abs",
    "reciprocal": "div",
    "fmod": "rem",
    "astype": CONVERT,
}


def function_named(name: str) -> str:
    """From its name in `jax.lax`, `jax.numpy`, `jax.nn`, `jax.scipy.special` or StableHLO."""
    last = name.rpartition(".")[2].lower()
    if last in SWEPT:
        return last
    if last in _OTHER_NAMES:
        return _OTHER_NAMES[last]
    near = difflib.get_close_matches(last, [*SWEPT, *_OTHER_NAMES], 1, 0.75)
    hint = f"did you mean {near[0]}?" if near else f"choose from {', '.join(SWEPT)}"
    raise CaseError(f"there is no function {name!r:.40}; {hint}")
