"""How far each function may be from the exact result, by dtype and hardware. docs/accuracy.md says how it is used.

A figure counts units in the last place of the exact result's binade, so that 0.5 is correct rounding.
"""

import typing

from opsuite.program.assumptions import Hardware
from opsuite.program.dtypes import DTYPES, F32

_COLUMNS: tuple[Hardware, ...] = typing.get_args(Hardware)[:-1]
Table = dict[str, tuple[float, ...]]
"""By JAX's name for the function: a figure for the CPU, the GPU, and TPU v2 to v5e, v5p, v6e and 7x."""


def _everywhere(ulps: float) -> tuple[float, ...]:
    return (ulps,) * len(_COLUMNS)


# From docs/accuracy.md of jax-ml/jax, at commit 031068b. Where it gives a range for the CPU, this is the upper end.
_PUBLISHED: dict[str, Table] = {
    "bfloat16": {
        "acos": (1.5, 0.5, 0.5, 0.5, 0.5, 0.5),
        "acosh": (2, 0.5, 1, 1, 1, 1),
        "asin": (1.5, 0.5, 0.5, 0.5, 0.5, 0.5),
        "asinh": (1.5, 0.5, 1, 1, 1, 1),
        "atan": _everywhere(0.5),
        "atan2": _everywhere(1),
        "atanh": (1.5, 0.5, 1, 0.5, 0.5, 0.5),
        "bessel_i0e": _everywhere(0.5),
        "bessel_i1e": _everywhere(0.5),
        "cbrt": _everywhere(0.5),
        "cos": _everywhere(0.5),
        "cosh": (0.5, 0.5, 0.5, 1, 1, 1),
        "erf": _everywhere(0.5),
        "erf_inv": _everywhere(0.5),
        "erfc": _everywhere(0.5),
        "exp": (0.5, 1, 1, 1, 1, 1),
        "exp highest": (0.5, 1, 1, 1, 0.5, 0.5),
        "exp2": (101, 101, 44, 44, 44, 75),
        "expm1": (0.5, 0.5, 1, 1, 0.5, 0.5),
        "expm1 highest": _everywhere(0.5),
        "log": (0.5, 0.5, 1, 0.5, 0.5, 0.5),
        "log1p": (0.5, 0.5, 1, 0.5, 0.5, 0.5),
        "log2": (2, 2, 1, 1, 1, 1),
        "logistic": (2.5, 2.5, 1, 1, 0.5, 63),
        "rsqrt": _everywhere(0.5),
        "sin": (0.5, 0.5, 1, 1, 1, 1),
        "sinh": (0.5, 0.5, 1, 1, 1, 1),
        "sqrt": _everywhere(0.5),
        "tan": _everywhere(0.5),
        "tanh": _everywhere(0.5),
    },
    "float16": {
        "acos": (1.5, 1, 1, 1, 1, 1),
        "acosh": (2, 1, 1, 1, 1, 1),
        "asin": (1.5, 1, 0.5, 0.5, 0.5, 0.5),
        "asinh": (1.5, 1, 1, 1, 1, 1),
        "atan": _everywhere(1),
        "atan2": _everywhere(1),
        "atanh": (1.5, 0.5, 1, 1, 0.5, 0.5),
        "bessel_i0e": (1, 0.5, 0.5, 0.5, 0.5, 0.5),
        "bessel_i1e": _everywhere(1),
        "cbrt": (1, 1, 1, 1, 0.5, 0.5),
        "cos": _everywhere(1),
        "cosh": _everywhere(1),
        "erf": (1, 1, 0.5, 0.5, 1, 1),
        "erf_inv": _everywhere(1),
        "erfc": _everywhere(1),
        "exp": _everywhere(1),
        "exp highest": (1, 1, 1, 1, 0.5, 0.5),
        "exp2": (14, 14, 7.5, 7.5, 7.5, 7.5),
        "expm1": (2.5, 1, 1, 1, 0.5, 0.5),
        "log": _everywhere(1),
        "log1p": _everywhere(1),
        "log2": (2, 2, 1.5, 1, 1, 1),
        "logistic": (2, 2, 1, 1, 1, 1),
        "rsqrt": _everywhere(0.5),
        "sin": _everywhere(1),
        "sinh": (1, 0.5, 1, 1, 1, 1),
        "sqrt": (0.5, 0.5, 1, 1, 1, 1),
        "tan": _everywhere(1),
        "tanh": (0.5, 0.5, 1, 1, 0.5, 0.5),
    },
    "float32": {
        "acos": (1.5, 1.5, 5, 5, 4, 5),
        "acosh": (4.5, 2.5, 4031, 61, 4.5, 5),
        "asin": (2, 1.5, 5, 5, 4.5, 4.5),
        "asinh": (3.5, 2, 4034.5, 62.5, 3.5, 3.5),
        "atan": (5.5, 1.5, 2.5, 2.5, 2.5, 2.5),
        "atan2": (0.5, 3, 3.5, 3.5, 3.5, 3.5),
        "atanh": (3, 3.5, 2183.5, 43, 3.5, 3.5),
        "bessel_i0e": (7, 8, 8, 8, 8, 8),
        "bessel_i1e": (11, 15.5, 15.5, 15.5, 15.5, 15.5),
        "cbrt": (0.5, 1.5, 4.5, 4.5, 1.5, 1.5),
        "cos": (0.5, 2, 3.5, 3.5, 3.5, 3),
        "cosh": (25, 2.5, 93.5, 99, 59, 59.5),
        "erf": (7, 6.5, 7.5, 8.5, 1.5, 1.5),
        "erf_inv": (65, 65, 427, 65.5, 65, 65.5),
        "erfc": (66, 66.5, 145, 157, 124.5, 125),
        "erfc highest": (4, 5, 5.5, 5, 5, 5),
        "exp": (1.5, 2, 116, 109.5, 64.5, 65),
        "exp highest": (1.5, 2, 1.5, 1.5, 1.5, 1.5),
        "exp2": (68.5, 69, 141.5, 133, 90, 90),
        "expm1": (6.5, 1.5, 1772, 1357.5, 3.5, 3.5),
        "expm1 highest": (6.5, 1.5, 2, 2, 2, 2),
        "log": (1.5, 1, 4030.5, 62, 2.5, 2.5),
        "log1p": (3, 1, 4034, 63, 3, 3),
        "log2": (2.5, 2, 5159, 57.5, 2.5, 2.5),
        "logistic": (2.5, 4, 243, 124, 65.5, 64),
        "rsqrt": (2, 2, 2.5, 2.5, 1.5, 1),
        "sin": (0.5, 1.5, 3.5, 3.5, 3.5, 3.5),
        "sinh": (25, 3, 1794, 1332.5, 59, 59.5),
        "sqrt": (0.5, 1, 3, 3, 2, 2),
        "tan": (0.5, 3.5, 6.5, 7, 5.5, 5.5),
        "tanh": (5, 5.5, 1365.5, 92, 1.5, 1.5),
    },
    "float64": {
        "acos": (1.5, 1.5),
        "acosh": (3.5, 2.5),
        "asin": (1.5, 2.5),
        "asinh": (2.5, 2.5),
        "atan": (3.5, 2.5),
        "atan2": (0.5, 1.5),
        "atanh": (2.5, 3.5),
        "bessel_i0e": (7.5, 7.5),
        "bessel_i1e": (10.5, 7.5),
        "cbrt": (0.5, 1.5),
        "cos": (0.5, 1.5),
        "cosh": (496, 2.5),
        "erf": (2.5, 2.5),
        "erf_inv": (500_000, 500_000),
        "erfc": (350, 350),
        "erfc highest": (2.5, 2.5),
        "exp": (2, 1.5),
        "exp2": (719, 719),
        "expm1": (4.5, 1.5),
        "log": (0.5, 1.5),
        "log1p": (2, 1.5),
        "log2": (1.5, 1.5),
        "logistic": (3.5, 4.5),
        "rsqrt": (1.5, 1.5),
        "sin": (0.5, 2.5),
        "sinh": (496, 2.5),
        "sqrt": (0.5, 0.5),
        "tan": (0.5, 2.5),
        "tanh": (7, 3.5),
    },
}

# From tests/numerics/gamma_test.py there. It gives a TPU no figure for float64 either.
_GAMMA: dict[str, Table] = {
    "bfloat16": {"lgamma": _everywhere(0.5), "digamma": _everywhere(0.5)},
    "float16": {"lgamma": _everywhere(1), "digamma": _everywhere(1)},
    "float32": {"lgamma": (0.5, 4, 4, 4, 4, 4), "digamma": _everywhere(1)},
    "float64": {"lgamma": (2, 2), "digamma": (1, 1)},
}

# Ours, for what JAX leaves out.
#
# div: openxla/xla's tests/exhaustive wants correct rounding, and of a GPU a result at most one float16 or two float32
# from that. A TPU multiplies by the reciprocal, whose published error may count twice in the quotient's binade.
# pow: those tests want the correctly rounded result, and of a GPU its neighbour. They only sample float32 and float64,
# so a CPU's library need only be faithful, and a GPU gets its worst other figure. A TPU gets those of `exp` and `log`.
# abs: of a complex number, max * sqrt(1 + (min / max)**2). That is five roundings, and the errors of `div` and `sqrt`.
_DERIVED: dict[str, Table] = {
    "bfloat16": {"div": (0.5, 0.5, 2.5, 2.5, 1.5, 1.5), "pow": _everywhere(1)},
    "float16": {"div": (0.5, 1.5, 1.5, 1.5, 1.5, 1.5), "pow": _everywhere(1)},
    "float32": {
        "div": (0.5, 2.5, 396.5, 80.5, 3.5, 3.5),
        "pow": (1, 3.5, 4146.5, 171.5, 67, 67.5),
        "abs": (3, 6, 402, 86, 8, 8),
    },
    "float64": {"div": (0.5, 0.5), "pow": (1, 3.5), "abs": (3, 3)},
}
_TABLES = {dtype: _PUBLISHED[dtype] | _GAMMA[dtype] | _DERIVED[dtype] for dtype in _PUBLISHED}

# Ours. A CPU takes these from the host's C library, and so does constant folding on any backend. The page measures one
# that rounds correctly. Others are only faithful, and glibc's `atan2f` and `cbrt` not even that.
_OF_THE_C_LIBRARY = {
    "float32": {"atan2": 2, "cbrt": 1, "cos": 1, "lgamma": 1, "sin": 1, "tan": 1},
    "float64": {"atan2": 1, "cbrt": 4, "cos": 1, "log": 1, "sin": 1, "tan": 1},
}
# Ours. The page measures CPUs that have a fused multiply-add. Without one, the worst float32 tanh is 6.88 off.
_WITHOUT_FMA = {"float32": {"tanh": 7}}
# Ours. The page's figures for float64 are the worst of a sample, and other samples have a little worse.
_UNSAMPLED = 0.5
# Nothing is published for a float64 that is held in two float32.
_EMULATED = 2048
# xla/tests/exhaustive allows complex `log`, `sqrt` and `rsqrt` 50 epsilons of the result's modulus. We allow any that.
_COMPLEX = 50
# A complex function is put together from these real ones.
_PARTS_OF_COMPLEX = ("exp", "expm1", "log1p", "div")


def budget(function: str, dtype: str, hardware: Hardware, highest: bool = False) -> float:
    """In units in the last place. Those of a complex result are its modulus's."""
    if hardware == "any":
        return max(budget(function, dtype, each, highest) for each in _COLUMNS)
    if DTYPES[dtype].kind == "complex":
        part = "float32" if dtype == "complex64" else "float64"
        return max(_COMPLEX, *(4 * budget(each, part, hardware) for each in _PARTS_OF_COMPLEX))
    if dtype not in _TABLES:
        # A type of 8 bits or fewer is computed in float16, and rounded again.
        return max(1, budget(function, "float16", hardware, highest))
    table = _TABLES[dtype]
    row = table.get(f"{function} highest", table[function]) if highest else table[function]
    column = _COLUMNS.index(hardware)
    if column >= len(row):
        return max(_EMULATED, *row, budget(function, "float32", hardware, highest))
    ulps = row[column]
    if dtype == "float64" and function in _PUBLISHED[dtype] and ulps > 0.5:
        ulps += _UNSAMPLED
    return max(ulps, of_folding(function, dtype)) if hardware == "cpu" else ulps


def of_folding(function: str, dtype: str) -> float:
    """What a function of constants may lose when XLA works it out on the host."""
    return _OF_THE_C_LIBRARY.get(dtype, {}).get(function, 0)


def without_fma(function: str, dtype: str) -> float:
    """What a function may lose on a CPU that rounds each product of its polynomial."""
    return _WITHOUT_FMA.get(dtype, {}).get(function, 0)


def through_float32(function: str, dtype: str, hardware: Hardware) -> float:
    """What a narrow result may lose by being rounded from a float32 one that keeps its own budget."""
    format = DTYPES[dtype].format
    assert format
    if format.digits >= F32.digits:
        return 0.0
    return 0.5 + budget(function, "float32", hardware) * 2.0 ** (format.digits - F32.digits)
