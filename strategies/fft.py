"""Draws Fourier transforms."""

import math
from typing import Any

from opsuite.cases.case import Case
from opsuite.ops.fft.geometry import Fourier
from opsuite.steps.fourier import FORMS
from opsuite.strategies.sketch import Sketch

# Libraries have code for each small radix, and take another way for a large prime.
_FACTORS = {2: 8, 3: 5, 5: 4, 7: 3, 11: 2, 13: 2, 16: 2, 17: 1, 31: 1, 127: 1, 131: 1, 1009: 1}
# In percent. Most users pad a signal to such a length, and libraries have a kernel of its own for each.
_POWERS_OF_TWO = 30


def draw(sketch: Sketch) -> Case:
    choices = sketch.choices
    is_real = sketch.dtype_from({"complex64": 3, "float32": 1, "complex128": 3, "float64": 1}).startswith("float")
    form: Any = "rfft" if is_real else choices.pick([form for form in FORMS if form != "rfft"])
    dtype = sketch.dtype_from({"float32": 3, "float64": 1} if is_real else {"complex64": 3, "complex128": 1})
    axes = sketch.rank({1: 5, 2: 3, 3: 2})

    def length() -> int:
        if sketch.scale == "tiny" or choices.chance(50):
            return sketch.size()
        return sketch.clamp(math.prod(choices.several(choices.integer(1, 3), lambda: choices.weighted(_FACTORS))))

    def build(sizes: list[int]) -> Fourier:
        return Fourier(form=form, lengths=tuple(max(size, 1) for size in sizes[:axes]), batch=tuple(sizes[axes:]))

    sizes = [*choices.several(axes, length), *choices.several(sketch.rank({0: 4, 1: 5, 2: 2}, axes), sketch.size)]
    if choices.chance(_POWERS_OF_TWO):
        sizes[choices.integer(0, axes - 1)] = sketch.clamp(2 ** choices.integer(5, 15))
    return Case(sketch.fitted(sizes, build, _cost), dtype)


def _cost(geometry: Fourier) -> tuple[int, int]:
    elements = math.prod(max(size, 1) for size in geometry.sizes())
    return elements, 4 * elements * math.prod(geometry.lengths).bit_length()
