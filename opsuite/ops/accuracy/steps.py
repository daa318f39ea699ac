"""The two steps of a sweep. Their enclosures also carry what an error is measured by."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from opsuite.errors import CaseError
from opsuite.ops.accuracy.functions import CONVERT, SWEPT, Formula, Swept
from opsuite.program.dtypes import DTYPES, F32, F64, Format
from opsuite.program.enclosure import Enclosure, gap
from opsuite.program.evaluation import Evaluation, Site
from opsuite.program.graph import Program
from opsuite.program.step import Step, call, dtype_source
from opsuite.program.types import Input, Type
from opsuite.steps import transforms
from opsuite.steps.allowances import DEFAULT, Accuracy, Allowance, allowance, extended, unit
from opsuite.steps.conversions import Convert
from opsuite.steps.functions import Function, Tunable, complex_spread, near_overflow
from opsuite.steps.terms import Term

Mode = Literal["both", "forward", "reverse"]
# The roundings of a derivative's own formula, in the last place of a type narrower than float32.
_NARROW_SLOPE_ULPS = 2
# A formula may flush a value on its way, and multiply by up to so much after that.
NEARLY_SUBNORMAL = 4


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Measurable(Enclosure):
    exact: np.ndarray
    budget: float
    """In the last place of the result."""
    slack: np.ndarray | float = 0.0
    """What an argument that is off in its last place adds to the budget."""
    looser: Callable[[], Enclosure | None] = lambda: None
    """What holds of the textbook's derivative, or of the function when no tolerance is asked of it."""


@dataclasses.dataclass(frozen=True)
class Value(Step):
    """A function, under the rule of its own step. On points, more can be said of subnormals and of overflow."""

    function: str
    accuracy: Accuracy = DEFAULT
    result_dtype: str | None = None
    spelling: str = "ops"
    """What its source looks the function up in."""

    @property
    def swept(self) -> Swept:
        return SWEPT[self.function]

    @functools.cached_property
    def step(self) -> Step:
        if self.result_dtype:
            return Convert(self.result_dtype)
        kind = self.swept.step
        return kind(self.accuracy) if issubclass(kind, Tunable) else kind()

    def infer(self, *operands: Type) -> Type | tuple[Type, ...]:
        return self.step.infer(*operands)

    def call(self, *operands: str) -> str:
        dtype = [dtype_source(self.result_dtype)] if self.result_dtype else []
        return call(f"{self.spelling}.{self.function}", *operands, *dtype, accuracy=self.accuracy.source)

    def enclose(self, at: Site, *operands: Enclosure) -> Enclosure | Sequence[Enclosure]:
        values = [x.value for x in operands]
        result = self.either_way(at, operands)
        exact = self._exact(values) if at.format.digits > F32.digits else result.value
        budget = self._budget(at, operands[0].dtype)
        slack: np.ndarray | float = 0.0
        if at.type.kind == "complex" and isinstance(self.step, Function):
            slack = complex_spread(type(self.step).numpy, values[0], result.value, at.ulps(2, 0))
        elif isinstance(self.step, Function) and at.format == F64:
            slack = self.step.reference_noise(values[0])

        def looser() -> Enclosure | None:
            return (
                self.replace(accuracy=DEFAULT).either_way(at, operands) if self.accuracy.mode == "tolerance" else None
            )

        return Measurable(
            result.value,
            at.dtype,
            error=result.radius,
            verbatim=result.verbatim,
            exact=exact,
            budget=budget,
            slack=slack,
            looser=looser,
        )

    def _exact(self, values: Sequence[np.ndarray]) -> np.ndarray:
        """With more digits than a float64 has."""
        if isinstance(self.step, Function):
            return self.step.exact(values[0])
        return self.swept.exact(*map(extended, values)) if self.swept.exact else np.nextafter(*values)

    def _budget(self, at: Site, dtype: str) -> float:
        if self.swept.ulps is not None and DTYPES[dtype].kind == "float":
            return self.swept.ulps
        return _in_ulps(allowance(at, self.function, self.accuracy, alone=True))

    def either_way(self, at: Site, operands: Sequence[Enclosure]) -> Enclosure:
        """A backend may take a subnormal argument as it is, or for zero."""
        result = self._of_points(at, operands)
        format = at.walk.device.format_of(operands[0].dtype)
        where = np.logical_or.reduce([is_subnormal(x.value, format) for x in operands])
        if DTYPES[operands[0].dtype].kind == "complex":
            result = result.widened(_of_flushing(result.value, [x.value for x in operands], format))
            return result.opened(where | np.logical_or.reduce([near_overflow(x.value, format) for x in operands]))
        if not where.any():
            return result
        flushed = [dataclasses.replace(x, value=_flushed(x.value[where], format)) for x in operands]
        other = self._of_points(at, flushed)
        own = result.value[where]
        error = np.array(result.radius)
        distance = np.where(np.isnan(own) & np.isnan(other.value), 0, gap(own, other.value))
        distance = (distance + other.radius) * (1 + 4 * F64.roundoff)
        if len(operands) > 1:
            # What it takes for zero equals zero, and it may give either. XLA's own tests leave out two subnormals.
            are_both = np.logical_and.reduce([is_subnormal(x.value[where], format) for x in operands])
            distance = np.where(are_both, np.inf, distance + 2 * format.tiny)
        error[where] = np.maximum(error[where], distance)
        return dataclasses.replace(result, error=error)

    def _of_points(self, at: Site, operands: Sequence[Enclosure]) -> Enclosure:
        """JAX's table of errors takes a result that is well beyond the range to be infinite."""
        result = self.step.enclose(at, *operands)
        assert isinstance(result, Enclosure)
        dtype = DTYPES[at.dtype]
        result = result.opened(np.isfinite(result.value) & (abs(result.value) > dtype.greatest) & (result.radius == 0))
        if self.swept.ulps is None and dtype.kind == "float":
            # Its step allows for a flush to zero everywhere, and only a result that may be subnormal needs that.
            is_normal = np.isfinite(result.radius) & (abs(result.value) > result.radius)
            is_normal &= np.isfinite(result.value) & (result.radius > at.format.tiny * (1 + 2.0**-20))
            result = dataclasses.replace(result, error=result.radius - np.where(is_normal, at.format.tiny, 0))
        if self.function == CONVERT or dtype.kind != "float" or not dtype.has_infinity or at.format != dtype.format:
            return result
        share = 2 * self._budget(at, at.dtype) * at.format.roundoff
        beyond = np.isfinite(result.value) & (abs(result.value) > dtype.greatest * (2 + 8 * share))
        value = np.where(beyond, np.copysign(np.inf, result.value), result.value)
        return dataclasses.replace(result, value=value, error=np.where(beyond, 0, result.radius))


@dataclasses.dataclass(frozen=True)
class Slope(Step):
    """A function's derivative in one operand, by `jax.jvp`, by `jax.vjp` or by both. It is held to the true one."""

    of: Value
    slot: int
    mode: Mode

    def infer(self, *operands: Type) -> Type | tuple[Type, ...]:
        return (operands[0], operands[0]) if self.mode == "both" else operands[0]

    def call(self, *operands: str) -> str:
        varying = operands[self.slot]
        function = f"lambda {varying}: {self.of.call(*operands)}"
        forward = f"jax.jvp({function}, [{varying}], [jnp.ones_like({varying})])[1]"
        reverse = f"jax.vjp({function}, {varying})[1](jnp.ones_like({varying}))[0]"
        both = f"(\n        {forward},\n        {reverse},\n    )"
        return {"forward": forward, "reverse": reverse, "both": both}[self.mode]

    def enclose(self, at: Site, *operands: Enclosure) -> Sequence[Enclosure]:
        values = [x.value for x in operands]
        formula = self.of.swept.slopes[self.slot]
        precise = [extended(x) for x in values] if at.format.digits > F32.digits else values
        exact = formula(*precise)
        value = exact.astype(values[0].dtype)
        size = abs(value)
        budget = self._budget(at)
        slack = self._slack(at, formula, precise, exact)
        error = budget * unit(size + slack, at.format) + slack + at.format.tiny
        if at.format.digits >= F32.digits:  # A small term that corrects the result may be flushed too.
            error = error + at.format.tiny
        if at.type.kind == "complex":
            error = error + _of_flushing(value, values, at.format)
        error = error + np.where(size < NEARLY_SUBNORMAL * at.format.tiny, size, 0)
        error = np.where((size + error < at.format.largest) & self._has_slope(at, operands, size), error, np.inf)
        result = Measurable(value, at.dtype, error=error, exact=exact, budget=budget, slack=slack)
        result = dataclasses.replace(result, looser=functools.partial(self._textbook, at, operands, result))
        return [result] * len(at.node.results)

    def _budget(self, at: Site) -> float:
        """Twice those of the functions inside, since a formula may square them, and a few roundings."""
        swept = self.of.swept
        names = [swept.slope_uses] if swept.ulps is not None else [self.of.function, swept.slope_uses]
        inside = [_in_ulps(allowance(at, name, alone=True)) for name in names]
        return 2 * max(inside) + (swept.roundings if at.format.digits >= F32.digits else _NARROW_SLOPE_ULPS)

    def _slack(self, at: Site, formula: Formula, values: Sequence[np.ndarray], exact: np.ndarray) -> np.ndarray:
        share = 2 * at.format.roundoff
        slack = np.zeros(exact.shape)
        for slot, x in enumerate(values):
            moved = functools.partial(_with_operand, formula, values, slot)
            if at.type.kind == "complex":
                slack = slack + complex_spread(moved, x, exact, 2 * share)
            elif self.of.swept.conditioned:
                slack = slack + np.fmax(gap(moved(x * (1 - share)), exact), gap(moved(x * (1 + share)), exact))
        return np.nan_to_num(slack.astype(float), nan=np.inf, posinf=np.inf)

    def _has_slope(self, at: Site, operands: Sequence[Enclosure], size: np.ndarray) -> np.ndarray:
        """Where the arguments and the function's own value are numbers that the type holds."""
        own = self.of.either_way(at, operands)
        is_number = np.isfinite(own.value) & np.isfinite(own.radius)
        is_flushed = (own.value != 0) & (abs(own.value) < at.format.tiny) & (size >= at.format.tiny)
        is_held = [np.isfinite(x.value) & ~is_subnormal(x.value, at.format) for x in operands]
        if at.type.kind == "complex":
            is_held.append(~near_overflow(size, at.format))
        return np.logical_and.reduce([is_number, ~is_flushed, *is_held])

    def _textbook(self, at: Site, operands: Sequence[Enclosure], stable: Measurable) -> Enclosure | None:
        program = Program()
        inputs = [program.input(Input(f"x{slot}", at.type)) for slot in range(len(operands))]
        program.outputs = [program.apply(self.of.step, *inputs)]
        try:
            derived = transforms.jvp(program, {f"x{self.slot}": "ones"})
        except CaseError:
            terms = self.of.swept.cancelling
            return terms and stable.widened(4 * stable.budget * at.format.roundoff * terms(operands[0].value))
        given = {node.name: x for node, x in zip(inputs, operands)}
        given["ones"] = Enclosure.of(np.ones(at.type.shape), at.dtype)
        if naive := self.of.swept.naive:
            derived.outputs.append(naive(Term(derived, derived.arguments[0])).node)
        first, *others = Evaluation.of(derived, given, at.walk.device).results
        return first.widened(sum(other.radius for other in others))


def _of_flushing(value: np.ndarray, operands: Sequence[np.ndarray], format: Format) -> np.ndarray:
    """A complex formula scales its operand's parts, and may flush one of them. A fused multiply-add would hide that."""
    share = sum(np.where(x == 0, 0, NEARLY_SUBNORMAL * format.tiny / abs(x)) for x in operands)
    return np.where(share > format.roundoff / 4, share * abs(value), 0)


def _with_operand(formula: Formula, values: Sequence[np.ndarray], slot: int, value: np.ndarray) -> np.ndarray:
    return formula(*values[:slot], value, *values[slot + 1 :])


def _in_ulps(allowed: Allowance) -> float:
    return round(allowed.ulps + allowed.relative / allowed.format.roundoff, 2)


def is_subnormal(x: np.ndarray, format: Format) -> np.ndarray:
    """In either part."""
    if x.dtype.kind == "c":
        return is_subnormal(x.real, format) | is_subnormal(x.imag, format)
    return (x != 0) & (abs(x) < format.tiny)


def _flushed(x: np.ndarray, format: Format) -> np.ndarray:
    return np.where(abs(x) < format.tiny, np.copysign(0.0, x), x)
