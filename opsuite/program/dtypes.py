"""The element types, by name, and what each can hold."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from opsuite.errors import CaseError


@dataclasses.dataclass(frozen=True)
class Format:
    """A floating-point format: `digits` significant bits, normal from `tiny` up to `largest`."""

    digits: int
    tiny: float
    largest: float

    @property
    def roundoff(self) -> float:
        return 2.0**-self.digits

    @property
    def overflows_at(self) -> float:
        """Anything smaller rounds to `largest` at most, when it is rounded to the nearest."""
        return self.largest + math.ldexp(self.roundoff, math.frexp(self.largest)[1] - 1)

    def exact_up_to(self, quantum: float) -> float:
        """How far it holds every multiple of `quantum`, which is a power of two."""
        return min(quantum * 2.0**self.digits, self.largest) if quantum >= self.tiny else 0.0

    def holds(self, other: "Format") -> bool:
        return other.meet(self) == other

    def meet(self, other: "Format") -> "Format":
        """The format whose values both can hold."""
        if other is self or other is F64 and self.digits <= F64.digits:
            return self
        return Format(min(self.digits, other.digits), max(self.tiny, other.tiny), min(self.largest, other.largest))


@dataclasses.dataclass(frozen=True)
class DType:
    name: str
    short: str
    kind: Literal["bool", "int", "uint", "float", "complex"]
    bits: int
    format: Format | None = None
    computes: bool = True
    """False for a type that backends only store, move and convert."""

    @property
    def inexact(self) -> bool:
        return self.format is not None

    @property
    def integer(self) -> bool:
        return self.kind in ("int", "uint")

    @functools.cached_property
    def numpy(self) -> np.dtype:
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, self.name, self.name))

    @functools.cached_property
    def greatest(self) -> Any:
        import ml_dtypes

        return float(ml_dtypes.finfo(self.numpy).max) if self.inexact else (1 << self.bits - (self.kind == "int")) - 1

    @property
    def has_infinity(self) -> bool:
        return self.inexact and "fn" not in self.name

    @property
    def has_nan(self) -> bool:
        return self.inexact and self.bits >= 8

    @property
    def is_exponent(self) -> bool:
        """Whether it holds only powers of two, with no sign and no zero."""
        return self.format is not None and self.format.digits == 1

    @property
    def least(self) -> Any:
        if self.inexact:
            return -self.greatest
        return -self.greatest - 1 if self.kind == "int" else 0


F64 = Format(53, 2.0**-1022, 1.7e308)
F32 = Format(24, 2.0**-126, 3.4e38)
BF16 = Format(8, 2.0**-126, 3.38e38)
F16 = Format(11, 2.0**-14, 65504.0)

# Plainest first: shrinking moves toward the top.
DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("float32", "f32", "float", 32, F32),
        DType("int32", "s32", "int", 32),
        DType("bfloat16", "bf16", "float", 16, BF16),
        DType("float16", "f16", "float", 16, F16),
        DType("float64", "f64", "float", 64, F64),
        DType("complex64", "c64", "complex", 64, F32),
        DType("complex128", "c128", "complex", 128, F64),
        *(DType(f"int{bits}", f"s{bits}", "int", bits) for bits in (8, 16, 64)),
        *(DType(f"uint{bits}", f"u{bits}", "uint", bits) for bits in (32, 8, 16, 64)),
        DType("bool", "pred", "bool", 1),
        DType("float8_e4m3fn", "f8e4m3fn", "float", 8, Format(4, 2.0**-6, 448.0)),
        DType("float8_e5m2", "f8e5m2", "float", 8, Format(3, 2.0**-14, 57344.0)),
        DType("float8_e4m3fnuz", "f8e4m3fnuz", "float", 8, Format(4, 2.0**-7, 240.0)),
        DType("float8_e5m2fnuz", "f8e5m2fnuz", "float", 8, Format(3, 2.0**-15, 57344.0)),
        DType("float8_e4m3b11fnuz", "f8e4m3b11fnuz", "float", 8, Format(4, 2.0**-10, 30.0)),
        DType("float8_e4m3", "f8e4m3", "float", 8, Format(4, 2.0**-6, 240.0)),
        DType("float8_e3m4", "f8e3m4", "float", 8, Format(5, 2.0**-2, 15.5)),
        DType("int4", "s4", "int", 4),
        DType("uint4", "u4", "uint", 4),
        DType("float4_e2m1fn", "f4e2m1fn", "float", 4, Format(2, 1.0, 6.0)),
        DType("int2", "s2", "int", 2),
        DType("uint2", "u2", "uint", 2),
        DType("float6_e2m3fn", "f6e2m3fn", "float", 6, Format(4, 1.0, 7.5), computes=False),
        DType("float6_e3m2fn", "f6e3m2fn", "float", 6, Format(3, 2.0**-2, 28.0), computes=False),
        DType("float8_e8m0fnu", "f8e8m0fnu", "float", 8, Format(1, 2.0**-126, 2.0**127), computes=False),
    )
}
_SPELLINGS = {
    spelling: dtype.name
    for dtype in DTYPES.values()
    for spelling in (dtype.name, dtype.short, dtype.short.replace("s", "i"))
}


def canonical(dtype: object) -> str:
    """The name of a dtype given as `"float32"`, `"f32"`, `np.float32` or `jnp.float32`."""
    try:
        spelling = dtype if isinstance(dtype, str) else np.dtype(dtype).name
        return _SPELLINGS[spelling.lower()]
    except (KeyError, TypeError):
        raise CaseError(f"unknown dtype {dtype!r}; choose from {', '.join(DTYPES)}") from None


def family(name: str) -> str:
    """The group of dtypes that share code paths with this one."""
    dtype = DTYPES[name]
    if dtype.kind == "float":
        return {4: "fp4", 6: "fp6", 8: "fp8", 16: "half"}.get(dtype.bits, name)
    if dtype.integer:
        return "int4" if dtype.bits <= 4 else "integer"
    return dtype.kind


def higher(*names: str) -> str:
    """The type of a product of these, by XLA's order: complex, then range, then digits, then width, then sign."""

    def rank(name: str) -> tuple[bool, int, int, int, bool]:
        dtype = DTYPES[name]
        format = DTYPES[name].format
        exponent, digits = (math.frexp(format.largest)[1], format.digits) if format else (-1, -1)
        return dtype.kind == "complex", exponent, digits, dtype.bits, dtype.kind != "uint"

    return max(names, key=rank)


def with_accumulators(names: Sequence[str]) -> list[str]:
    """These dtypes, and the wider ones of up to 32 bits that a narrow type is usually summed in."""
    least = min(DTYPES[name].bits for name in names)
    return [name for name, dtype in DTYPES.items() if name in names or least < dtype.bits <= 32]


def widen(array: np.ndarray, name: str) -> np.ndarray:
    """`array` in the type that references compute in: float64, complex128, or int64 modulo 2**64."""
    return array.astype({"float": np.float64, "complex": np.complex128}.get(DTYPES[name].kind, np.int64))


def wrap(array: np.ndarray, name: str) -> np.ndarray:
    """An int64 array reduced to the range of an integer or bool type."""
    dtype = DTYPES[name]
    if dtype.kind == "bool":
        return np.asarray(array != 0).astype(np.int64)
    if dtype.bits == 64:
        return array
    half = 1 << (dtype.bits - 1) if dtype.kind == "int" else 0
    return np.asarray(((array + half) & ((1 << dtype.bits) - 1)) - half)
