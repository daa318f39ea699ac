"""The one fill of a sweep: its arguments."""

import dataclasses

import numpy as np

from opsuite.ops.accuracy.geometry import Sweep
from opsuite.oracle import arrays
from opsuite.oracle.data import Recipe
from opsuite.oracle.expression import Call, Expression
from opsuite.program.dtypes import widen
from opsuite.program.enclosure import Enclosure, quantum_of
from opsuite.program.types import Input


@dataclasses.dataclass(frozen=True, kw_only=True)
class Arguments(Recipe):
    """Those of one operand of a sweep."""

    sweep: Sweep
    slot: int = 0
    kind = "arguments"

    def expression(self, spec: Input) -> Expression:
        values = self.sweep.values(spec.type.dtype)[self.slot]
        return Call(arrays.make_repeated, values, self.sweep.repeats) if self.sweep.repeats > 1 else values

    def enclosure(self, spec: Input, array: np.ndarray) -> Enclosure:
        """Even a subnormal is a point, since the sweep's own step allows for its being flushed."""
        with np.errstate(invalid="ignore"):
            value = widen(array, spec.type.dtype)
        return Enclosure(value, spec.type.dtype, quantum_of(value), verbatim=True)


def swept_recipes(sweep: Sweep, names: list[str]) -> dict[str, Recipe]:
    """They name only what decides the arguments."""
    plain = Sweep(function=sweep.function, arguments=sweep.arguments, repeats=sweep.repeats)
    plain = dataclasses.replace(plain, exhaustive=sweep.exhaustive, part=sweep.part, parts=sweep.parts)
    return {name: Arguments(sweep=plain, slot=slot) for slot, name in enumerate(names)}
