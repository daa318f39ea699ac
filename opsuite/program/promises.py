"""The narrowest formats that a backend may compute a step in, and still keep its promises."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import ClassVar, Literal

from opsuite.errors import require
from opsuite.program.assumptions import Assumptions, Hardware, hardware_of
from opsuite.program.dtypes import BF16, DTYPES, F16, F32, F64, Format
from opsuite.program.types import Type

Precision = Literal["default", "high", "highest"]
Algorithm = Literal[
    "F32_F32_F32",
    "F64_F64_F64",
    "F16_F16_F16",
    "F16_F16_F32",
    "BF16_BF16_BF16",
    "BF16_BF16_F32",
    "BF16_BF16_F32_X3",
    "BF16_BF16_F32_X6",
    "BF16_BF16_F32_X9",
    "TF32_TF32_F32",
    "TF32_TF32_F32_X3",
    "ANY_F8_ANY_F8_F32",
    "ANY_F8_ANY_F8_F32_FAST_ACCUM",
    "ANY_F8_ANY_F8_ANY",
    "ANY_F8_ANY_F8_ANY_FAST_ACCUM",
    "F8E4M3FN_F8E4M3FN_F32_X3",
    "F8E4M3FN_F8E4M3FN_F32_X4",
]


def _digits(digits: int) -> Format:
    return dataclasses.replace(F32, digits=digits)


TF32 = _digits(11)
# NVIDIA's fp8 tensor cores keep about 14 bits of a running sum. Without FAST_ACCUM they still do so within a tile.
_FAST_FP8_SUM = _digits(13)
_NOTHING = Format(-64, F32.tiny, F32.largest)
# A TPU holds a float64 in two float32.
_EMULATED_F64 = _digits(44)

# (operands, accumulator), from the documentation of `jax.lax.DotAlgorithmPreset`. A split into two terms
# drops the product of the small ones, and so holds a little under twice the digits of one.
_ALGORITHMS = {
    "F32_F32_F32": (F32, F32),
    "F64_F64_F64": (F64, F64),
    "F16_F16_F16": (F16, F16),
    "F16_F16_F32": (F16, F32),
    "BF16_BF16_BF16": (BF16, BF16),
    "BF16_BF16_F32": (BF16, F32),
    "TF32_TF32_F32": (TF32, F32),
    "ANY_F8_ANY_F8_F32": (F32, F32),
    "ANY_F8_ANY_F8_F32_FAST_ACCUM": (F32, _FAST_FP8_SUM),
    "ANY_F8_ANY_F8_ANY": (F32, F32),
    "ANY_F8_ANY_F8_ANY_FAST_ACCUM": (F32, _FAST_FP8_SUM),
}
_SPLITS = {
    "BF16_BF16_F32_X3": (BF16, 14),
    "BF16_BF16_F32_X6": (BF16, 21),
    "BF16_BF16_F32_X9": (BF16, 22),
    "TF32_TF32_F32_X3": (TF32, 19),
    # These scale their operands first, so that no value is sure to be held exactly.
    "F8E4M3FN_F8E4M3FN_F32_X3": (_NOTHING, 6),
    "F8E4M3FN_F8E4M3FN_F32_X4": (_NOTHING, 7),
}
# What `jax.lax.Precision` stands for on float32, by what the default does.
_PRECISIONS = {
    "float32": {},
    "tf32": {"default": "TF32_TF32_F32", "high": "TF32_TF32_F32"},
    "bfloat16": {"default": "BF16_BF16_F32", "high": "BF16_BF16_F32_X3", "highest": "BF16_BF16_F32_X6"},
}
_ALIASES = {"fastest": "default", "bfloat16": "default", "tensorfloat32": "high", "float32": "highest"}


def check_operand_bits(bits: object) -> None:
    require(
        bits is None or type(bits) is int and 2 <= bits <= 53, f"{bits!r:.40} must be a number of bits from 2 to 53"
    )


@dataclasses.dataclass(frozen=True)
class Liberties:
    """What a user's kernel may do that a compiler may not. docs/kernel-authors.md gives the reason for each."""

    operands: Format
    """The operands of any sum of products may be rounded to it."""
    operand_bits: int | None = None
    """Where it is approximate by design: they, and its results, keep only so many bits of their largest element."""
    differentiated: bool = False

    @classmethod
    def of(cls, types: Sequence[Type], operand_bits: int | None = None, differentiated: bool = False) -> "Liberties":
        """For a kernel that takes and gives these. None computes in a type of 8 bits just because it is stored so."""
        check_operand_bits(operand_bits)
        formats = (DTYPES[type.dtype].format for type in types if DTYPES[type.dtype].bits > 8)
        return cls(functools.reduce(Format.meet, filter(None, formats), F64), operand_bits, differentiated)


@dataclasses.dataclass(frozen=True)
class Device:
    """What the oracle must know of whatever runs the program."""

    platform: str = "cpu"
    default_precision: str | None = None
    """JAX's `jax_default_matmul_precision`."""
    has_target: bool = False
    liberties: Liberties | None = None
    assume: tuple[str, ...] = ()
    """What its owner has switched."""
    hardware: Hardware | None = None
    """Where the platform does not say all."""
    excess_precision: bool = True
    """XLA's `xla_allow_excess_precision`."""
    has_fma: bool = True
    """Whether its code may use a fused multiply-add."""
    surveys: ClassVar[bool] = False
    """Whether it chooses data. Its bounds must then stay as they were released, and no tighter rule applies."""

    @functools.cached_property
    def assumptions(self) -> Assumptions:
        defaults = Assumptions.of(self.platform, self.hardware or hardware_of(self.platform), self.has_target)
        if not self.excess_precision:
            defaults = dataclasses.replace(defaults, excess_precision="none")
        return defaults.switched(self.assume)

    @property
    def runs_on_cpu(self) -> bool:
        return (self.hardware or self.platform) == "cpu"

    @property
    def may_use_transforms(self) -> bool:
        """Whether convolutions may go through FFT or Winograd."""
        return self.assumptions.convolution == "transforms"

    @property
    def widest(self) -> Format:
        """What it really holds of a float64."""
        return F64 if self.assumptions.float64 == "native" else _EMULATED_F64

    def format_of(self, dtype: str) -> Format:
        """What it really holds of a float or complex type."""
        format = DTYPES[dtype].format
        assert format
        return format.meet(self.widest)


@dataclasses.dataclass(frozen=True)
class Promise:
    operands: Format
    accumulator: Format
    result: Format
    split_digits: int | None = None
    """The digits kept of an operand that `operands` cannot hold, where it is split into several terms."""
    rounds_once: bool = False
    """Whether it is summed in a wider accumulator, and only the whole sum or a shard's is rounded to `result`."""


def contraction_promise(
    result: Type, operands: Sequence[Type], asked: str, device: Device, cotangent: Format | None, sharded: bool
) -> Promise:
    """For a sum of products with a float or complex result, at the precision or with the algorithm `asked`."""
    own = DTYPES[result.dtype]
    given = [DTYPES[operand.dtype] for operand in operands]
    assert own.format
    # Operands may be converted to the result type first, and partial sums may round to it.
    narrowest = own.format.meet(cotangent or own.format)
    # A result type that is no wider than an operand's, as float16 is not for bfloat16, promises no more than both.
    narrowest = functools.reduce(Format.meet, (d.format for d in given if d.format and d.bits >= own.bits), narrowest)
    algorithm = asked if asked.isupper() else None
    # A precision speaks of float32 operands, whatever the result's type is.
    if not algorithm and (narrowest != F64 or all(dtype.format == F32 for dtype in given)):
        algorithm = _PRECISIONS[device.assumptions.precision].get(_ALIASES.get(asked, asked))
    if algorithm in _SPLITS:
        (held, split_digits) = _SPLITS[algorithm]
        summed = _digits(F32.digits - 2)
    else:
        (held, summed) = _ALGORITHMS.get(algorithm or "", (device.widest, device.widest))
        split_digits = None
    # Only an algorithm promises an accumulator wider than the result, and devices add up in the result type.
    promised = asked.isupper() and not (asked.startswith("ANY_F8_ANY_F8_ANY") or sharded or cotangent)
    accumulator = summed if promised else narrowest.meet(summed)
    if device.liberties and cotangent and not sharded:  # A backward pass sums as widely as its forward pass.
        accumulator = cotangent.meet(summed)
    fp8 = any(dtype.format and dtype.format.digits < BF16.digits for dtype in given) or "F8" in asked
    in_float32 = device.assumptions.accumulator == "float32" and not asked.startswith("ANY_F8_ANY_F8_ANY")
    if device.surveys:  # The data was released with an assumption that held of fewer sums, and of fp8 too.
        in_float32 = in_float32 and not (asked.isupper() or sharded or cotangent)
    if in_float32 and not promised:
        accumulator = (F32 if narrowest.digits < F32.digits else narrowest).meet(summed)
    if fp8 and device.assumptions.precision != "float32" and not (in_float32 and device.surveys):
        accumulator = accumulator.meet(_FAST_FP8_SUM)
    if device.assumptions.accumulator == "operands" and not asked.isupper():
        accumulator = functools.reduce(Format.meet, (dtype.format for dtype in given if dtype.format), accumulator)
    held = held.meet(device.liberties.operands) if device.liberties else held
    split_digits = split_digits and min(split_digits, narrowest.digits)
    if in_float32 and not device.surveys and not narrowest.holds(accumulator):
        return Promise(narrowest.meet(held), accumulator, narrowest, split_digits, rounds_once=True)
    return Promise(narrowest.meet(held), accumulator, own.format, split_digits)
