"""One elementwise function, or its derivative, over a range of arguments."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from opsuite.errors import CaseError, require
from opsuite.ops.accuracy import samples
from opsuite.ops.accuracy.functions import CONVERT, SWEPT, Swept, function_named
from opsuite.ops.accuracy.regions import REGIONS, leading, regions_of
from opsuite.ops.accuracy.steps import Slope, Value
from opsuite.ops.base import Geometry, Options
from opsuite.program import edits
from opsuite.program.dtypes import DTYPES, widen
from opsuite.program.features import Features
from opsuite.program.graph import Node, Program
from opsuite.program.records import changed
from opsuite.program.types import Input, Type
from opsuite.steps.allowances import DEFAULT, Accuracy
from opsuite.steps.functions import Tunable

_NAMES = ("x", "y")
# The first release in which every function of `lax` that can be asked for an accuracy is there, and takes one.
_EVERY_ACCURACY = (0, 12, 2)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sweep(Geometry):
    """Without `arguments` it takes every value of a narrow type, and a dense sample of a wide one."""

    function: str = dataclasses.field(default="exp", metadata=edits.LINKED)
    """Its name in `jax.lax`."""
    accuracy: Accuracy = DEFAULT
    derivative: Literal["none", "forward", "reverse", "both"] = dataclasses.field(default="none", metadata=edits.LINKED)
    operand: int = dataclasses.field(default=0, metadata=edits.LINKED)
    """Which one the derivative is taken in."""
    arguments: str = dataclasses.field(default="", metadata=edits.LINKED)
    """Parted by spaces, with a comma between two operands. They are text, since JSON has no NaN."""
    repeats: int = dataclasses.field(default=1, metadata=edits.SIZE)
    """How often the array holds them. A backend may have other code for long vectors."""
    exhaustive: bool = dataclasses.field(default=False, metadata=edits.LINKED)
    """Whether it takes every float32 in place of the sample."""
    part: int = dataclasses.field(default=0, metadata=edits.LINKED)
    parts: int = dataclasses.field(default=1, metadata=edits.LINKED)
    """It takes one of so many equal ranges of the arguments."""
    op = "accuracy"

    def __post_init__(self) -> None:
        object.__setattr__(self, "function", function_named(self.function))
        slopes = len(self.swept.slopes)
        require(self.accuracy == DEFAULT or self.is_tunable, f"{self.function} takes no accuracy")
        require(self.derivative == "none" or slopes, f"the derivative of {self.function} is not swept")
        require(self.derivative == "none" or self.accuracy.mode != "tolerance", "a derivative promises no tolerance")
        operands = 1 if self.derivative == "none" else slopes
        require(0 <= self.operand < operands, f"operand={self.operand} must be below {operands}")
        require(self.repeats >= 1, f"repeats={self.repeats} must be positive")
        require(0 <= self.part < self.parts, f"part={self.part} must be below parts={self.parts}")
        if self.arguments:
            require(self.parts == 1 and not self.exhaustive, "listed arguments have no parts, and are not exhaustive")
            self._listed()
        else:
            require(self.repeats == 1, "only listed arguments are repeated")

    @property
    def swept(self) -> Swept:
        return SWEPT[self.function]

    @property
    def is_tunable(self) -> bool:
        return issubclass(self.swept.step, Tunable)

    @property
    def since(self) -> tuple[int, ...]:
        is_new = self.accuracy != DEFAULT and not getattr(self.swept.step, "accuracies", ())
        return _EVERY_ACCURACY if is_new else ()

    def values(self, dtype: str) -> np.ndarray:
        """A row for each operand, without the repeats."""
        if self.arguments:
            listed = self._listed()
            with np.errstate(all="ignore"):
                return (listed if DTYPES[dtype].kind == "complex" else listed.real).astype(DTYPES[dtype].numpy)
        start, stop = self._range(dtype)
        if self.exhaustive:
            return samples.every_float32(self.swept.arity, start, stop)
        return samples.sample(dtype, self.swept.arity)[:, start:stop]

    def region(self, dtype: str) -> str | None:
        """The one that holds all its listed arguments."""
        format = DTYPES[dtype].format
        if not (self.arguments and format):
            return None
        found = set(regions_of(leading(self.values(dtype)), format))
        return REGIONS[found.pop()] if len(found) == 1 else None

    def at(self, arguments: str, repeats: int = 1) -> "Sweep":
        return dataclasses.replace(self, arguments=arguments, repeats=repeats, exhaustive=False, part=0, parts=1)

    def whole_range(self) -> "Sweep":
        """Over all its arguments, and with a derivative in both modes."""
        return dataclasses.replace(self.at(""), derivative="none" if self.derivative == "none" else "both")

    def traits(self) -> list[str]:
        return [self.title]

    def operands(self, options: Options) -> tuple[Input, ...]:
        dtype = DTYPES[options.dtype]
        self._check_dtypes(options)
        if self.arguments:
            self._check_held(dtype.name)
            count = len(self.arguments.split()) * self.repeats
        else:
            start, stop = self._range(dtype.name)
            count = stop - start
        return tuple(Input(name, Type((count,), dtype.name)) for name in _NAMES[: self.swept.arity])

    def lower(self, program: Program, operands: Sequence[Node], options: Options) -> Sequence[Node]:
        # Older releases have `log2` only in `jax.numpy`.
        spelling = "jnp" if self.function == "log2" and self.accuracy == DEFAULT else "ops"
        return program.apply(self._step(options, spelling), *operands).results

    def for_target(self, operands: Sequence[str], options: Options) -> str:
        return self._step(options, "ops").call(*operands)

    def features(self) -> Features:
        """With that of its step, so that a fault of the step is known here too."""
        return super().features() | {f"has_{self.swept.kind}": True}

    def typed_features(self, dtype: str) -> Features:
        region = self.region(dtype)
        return {"region": region} if region else {}

    def describe(self) -> str:
        words = [self.title]
        if self.derivative in ("forward", "reverse"):
            words.append(f"in {self.derivative} mode")
        if listed := self.arguments.split():
            words.append(f"at {listed[0]}")
        if len(listed) > 1:
            words.append(f"and {len(listed) - 1} more")
        if self.repeats > 1:
            words.append(f"{self.repeats} times")
        if self.exhaustive:
            words.append("on every value")
        if self.parts > 1:
            words.append(f"in part {self.part} of {self.parts}")
        return " ".join(words)

    @property
    def title(self) -> str:
        """What is swept, such as `tanh' (highest)`."""
        name = self.function
        if self.derivative != "none":
            name += "'" if self.swept.arity == 1 else f"' in {_NAMES[self.operand]}"
        return name if self.accuracy == DEFAULT else f"{name} ({self.accuracy.describe()})"

    def simpler(self, unit: int = 1) -> Iterator["Sweep"]:
        listed = self.arguments.split()
        if not listed:
            yield self.at(",".join(["1"] * self.swept.arity))
            for half in (0, 1):
                yield from changed(self, part=2 * self.part + half, parts=2 * self.parts)
        if len(listed) > 1:
            middle = len(listed) // 2
            for kept in (listed[:1], listed[:middle], listed[middle:]):
                yield from changed(self, arguments=" ".join(kept))
        if self.derivative == "both":
            yield from changed(self, derivative="forward")
            yield from changed(self, derivative="reverse")
        yield from changed(self, accuracy=DEFAULT)
        for repeats in edits.smaller(self.repeats, 1, unit):
            yield from changed(self, repeats=repeats)

    def _step(self, options: Options, spelling: str) -> Value | Slope:
        value = Value(self.function, self.accuracy, options.result_dtype, spelling)
        return value if self.derivative == "none" else Slope(value, self.operand, self.derivative)

    def _range(self, dtype: str) -> tuple[int, int]:
        count = samples.FLOAT32_VALUES if self.exhaustive else samples.sample(dtype, self.swept.arity).shape[1]
        require(self.parts <= count, f"{dtype} has fewer than {self.parts} arguments")
        return count * self.part // self.parts, count * (self.part + 1) // self.parts

    def _listed(self) -> np.ndarray:
        try:
            rows = [[complex(number) for number in argument.split(",")] for argument in self.arguments.split()]
        except ValueError:
            raise CaseError(f"arguments={self.arguments!r:.60} must be numbers") from None
        arity = self.swept.arity
        require(rows and all(len(row) == arity for row in rows), f"each argument of {self.function} is {arity} numbers")
        return np.array(rows).T

    def _check_held(self, dtype: str) -> None:
        """They may be rounded, but not to zero, to infinity or to their real parts."""
        listed = self._listed()
        with np.errstate(all="ignore"):
            held = widen(self.values(dtype), dtype).astype(complex)
        for part in (np.real, np.imag):
            are_kept = ((part(listed) == 0) == (part(held) == 0)) & (
                np.isfinite(part(listed)) == np.isfinite(part(held))
            )
            require(are_kept.all(), f"{dtype} does not hold the arguments {self.arguments!r:.60}")

    def _check_dtypes(self, options: Options) -> None:
        dtype = DTYPES[options.dtype]
        is_conversion = self.function == CONVERT
        require(dtype.inexact and not options.rhs_dtype, f"{self.function} is swept on one float or complex type")
        require(dtype.computes or is_conversion, f"{dtype.name} is only converted")
        require(bool(options.result_dtype) == is_conversion, "a conversion has another result type, and nothing else")
        require(not options.result_dtype or DTYPES[options.result_dtype].kind == "float", "it converts to a float")
        require(dtype.name == "float32" or not self.exhaustive, "only float32 is swept exhaustively")
        if dtype.kind == "complex":
            require(self.swept.takes_complex, f"{self.function} is not swept on complex numbers")
            require(self.accuracy == DEFAULT, "no accuracy is asked of a complex function")
            require(self.function != "abs" or self.derivative == "none", "abs has no complex derivative")


def spelt_arguments(values: np.ndarray, dtype: str) -> str:
    """The text of `Sweep.arguments`, from a row for each operand."""
    with np.errstate(invalid="ignore"):  # A signalling NaN.
        return " ".join(",".join(_spelt(number, dtype) for number in column) for column in widen(values, dtype).T)


def _spelt(number: complex, dtype: str) -> str:
    """With as few digits as tell it from its neighbours in float32, or in float64."""
    own = np.float64 if dtype in ("float64", "complex128") else np.float32
    real = str(own(number.real))
    if DTYPES[dtype].kind != "complex":
        return real
    imaginary = str(own(number.imag))
    return f"{real}{imaginary}j" if imaginary.startswith("-") else f"{real}+{imaginary}j"
