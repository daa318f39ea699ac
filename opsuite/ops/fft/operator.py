"""Fourier transforms: their features, their corners and their record."""

import math
from typing import Any

from opsuite.ops.base import CONTEXTS, LONG, Example, Operator
from opsuite.ops.fft.geometry import Fourier
from opsuite.program.features import Feature, of_sizes
from opsuite.steps.fourier import FORMS


def _is_smooth(length: int) -> bool:
    return math.gcd(length, 210 ** length.bit_length()) == length


FEATURES = (
    Feature("transform", "The kind of transform.", lambda g: g.form, str, FORMS),
    Feature("inverse", "It is an inverse transform.", lambda g: g.form in ("ifft", "irfft")),
    Feature("real_signal", "Its signal is real.", lambda g: g.form in ("rfft", "irfft")),
    Feature("spatial_axes", "The number of spatial axes.", lambda g: len(g.lengths), int),
    Feature("several_axes", "It transforms two or three axes.", lambda g: g.lengths[1:]),
    Feature("length", "The length of the last axis of the signal.", lambda g: g.lengths[-1], int),
    Feature("odd_length", "That length is odd.", lambda g: g.lengths[-1] % 2),
    Feature("unit_length", "A length is 1.", lambda g: 1 in g.lengths),
    Feature("power_of_two", "Every length is a power of two.", lambda g: math.prod(g.lengths).bit_count() == 1),
    Feature("large_prime", "A length has a prime factor above 7.", lambda g: not _is_smooth(math.prod(g.lengths))),
    Feature("batched", "There is a batch axis.", lambda g: g.batch),
    *of_sizes(Fourier.sizes),
)


def _of(form: Any, *lengths: int, batch: tuple[int, ...] = ()) -> Example:
    return Fourier(form=form, lengths=lengths, batch=batch), "float32" if form == "rfft" else "complex64"


def _examples() -> dict[str, Example]:
    return {
        "inverse": _of("ifft", 6),
        "real_signal": _of("rfft", 10),
        "several_axes": _of("irfft", 3, 4, 6),
        "odd_length": _of("irfft", 9),
        "unit_length": _of("rfft", 4, 1),
        "power_of_two": _of("fft", 256),
        "large_prime": _of("fft", 131),
        "batched": _of("rfft", 7, batch=(2, 3)),
        "empty": _of("fft", 4, batch=(0,)),
        "long_axis": _of("rfft", LONG),
    }


OPERATOR = Operator(
    geometry=Fourier,
    features=FEATURES,
    examples=_examples,
    share=4,
    functions=("fft",),
    contexts=tuple(kind for kind in CONTEXTS if kind != "precision"),
    chooses_result_dtype=False,
    special_fills=False,
)
