"""Draws a function, and a few neighbouring arguments of its sweep."""

import dataclasses

from opsuite.cases.case import Case
from opsuite.cases.condition import meets
from opsuite.errors import require
from opsuite.ops.accuracy.functions import CONVERT, SWEPT
from opsuite.ops.accuracy.geometry import Sweep, spelt_arguments
from opsuite.ops.accuracy.regions import leading, regions_of
from opsuite.program.dtypes import DTYPES
from opsuite.steps.allowances import HIGHEST, Accuracy
from opsuite.strategies.sketch import Sketch

_LISTED = 16
_TOLERANCES = (
    Accuracy("tolerance", ulps=8),
    Accuracy("tolerance", ulps=1),
    Accuracy("tolerance", atol=1e-6, rtol=1e-3),
)


def draw(sketch: Sketch) -> Case:
    choices = sketch.choices
    wanted = sketch.domain.where.get("elementwise", list(SWEPT))
    functions = [name for name in SWEPT if meets(wanted, name)]
    require(functions, "no function is allowed")
    sweep = Sweep(function=choices.pick(functions))
    kinds = ("float", "complex") if sweep.swept.takes_complex else ("float",)
    dtype = sketch.dtype([name for name, each in DTYPES.items() if each.kind in kinds])
    is_real = DTYPES[dtype].kind == "float"
    if sweep.swept.slopes and (is_real or sweep.function != "abs") and sketch.switch():
        operand = choices.integer(0, len(sweep.swept.slopes) - 1)
        sweep = dataclasses.replace(sweep, derivative=choices.pick(("forward", "reverse", "both")), operand=operand)
    if sweep.is_tunable and is_real and sketch.switch(0.3):
        accuracies = (HIGHEST, *_TOLERANCES) if sweep.derivative == "none" else (HIGHEST,)
        sweep = dataclasses.replace(sweep, accuracy=choices.pick(accuracies))
    result = None
    if sweep.function == CONVERT:
        result = sketch.dtype([name for name, each in DTYPES.items() if each.kind == "float" and name != dtype])
    arguments = _arguments(sketch, sweep, dtype)
    repeats = sketch.fitted([max(sketch.size(), 1)], lambda sizes: sizes[0], lambda size: (size * _LISTED, 0))
    return Case(sweep.at(arguments, repeats), dtype, result)


def _arguments(sketch: Sketch, sweep: Sweep, dtype: str) -> str:
    """They lie in one region, as a fault's rule needs."""
    values = sweep.values(dtype)
    count = values.shape[1]
    start = sketch.choices.integer(0, 1023) * count // 1024
    near = values[:, start :: max(1, count // 1024)][:, :_LISTED]
    format = DTYPES[dtype].format
    assert format
    regions = regions_of(leading(near), format)
    return spelt_arguments(near[:, regions == regions[0]], dtype)
