"""What fills choose their data by: how hard a program strains its formats on some data.

Stored cases replay on that data, so nothing here may change what it gives, however the bounds change. It reads values,
magnitudes and quanta, and holds them against assumptions of its own. For a few graphs and quantising kernels it
matters whether some value has an error, and the program is then evaluated again under those assumptions.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np

from opsuite.program.assumptions import Assumptions
from opsuite.program.dtypes import DTYPES, Format
from opsuite.program.enclosure import Enclosure
from opsuite.program.promises import Device, Promise

# Each assumption is spelt out, so that no default reaches the data. A new one gets the value that changes nothing.
_CPU = Assumptions(
    integers="wrap",
    accumulator="result",
    rounding="faithful",
    excess_precision="allowed",
    precision="float32",
    convolution="direct",
    float64="native",
    remainder="exact",
    ulps=16,
)
# Switches that came after the data was released do not reach it.
_LATER = ("rounding", "excess_precision", "remainder", "functions")
_GPU = dataclasses.replace(_CPU, precision="tf32")
_OTHER = dataclasses.replace(_CPU, precision="bfloat16", float64="emulated", ulps=2048)
# Below this quantum a value is a fraction such as 0.1, which no thinning of the data would make exact.
_COARSE = 2.0**-8
# In a kernel's reference, a value beyond this stands for minus infinity in a mask. No other data would make it smaller.
MASKING = 2.0**29
_STEP_COST = 2000


class SurveyDevice(Device):
    """A device under the survey's assumptions, and its owner's switches."""

    surveys = True

    @staticmethod
    @functools.lru_cache(64)
    def of(device: Device) -> "SurveyDevice":
        return SurveyDevice(device.platform, device.default_precision, False, device.liberties, device.assume)

    @functools.cached_property
    def assumptions(self) -> Assumptions:
        defaults = {"cpu": _CPU, "gpu": _GPU}.get(self.platform, _OTHER)
        words = [word for word in self.assume if word.partition("=")[0].strip() not in _LATER]
        return defaults.switched(words, strict=_CPU)


@dataclasses.dataclass
class Strain:
    load: float = 0.0
    """The largest magnitude over what its format holds exactly. Up to 1, sums and products are exact."""
    overflows: bool = False
    singular: bool = False
    """Whether a function met a pole or left its domain."""


class Surveyor:
    """Goes along with a walk, whose steps tell it what they compute.

    A few things count only where a value has an error. It reads errors only in a walk on a `SurveyDevice`, and in any
    other it notes what they could come to.
    """

    def __init__(self, device: Device):
        self.device = SurveyDevice.of(device)
        self._reads_errors = device.surveys
        self.certain = Strain()
        self.possible = Strain()
        self.values_follow_errors = False
        self.cost = 0
        """Of the steps so far, those of each turn of a loop included, counted in elements."""

    def step(self, elements: int) -> None:
        self.cost += _STEP_COST + elements

    def operand(self, x: Enclosure, formats: Promise) -> None:
        """One that is converted to the format that its step computes on."""
        own = DTYPES[x.dtype].format
        if own and formats.operands.holds(own):
            self._subject_to_errors(x.error is not None, x.magnitude, x.quantum, formats.operands)
        else:
            self._measure(self.certain, x.magnitude, x.quantum, formats.operands)

    def arithmetic(self, result: Enclosure, data: Sequence[Enclosure], formats: Promise, product: bool) -> Enclosure:
        """A sum or a product of `data`. Returns it with the accumulator that a later sum is surveyed in."""
        accumulator = formats.accumulator
        magnitude = result.magnitude
        if not product:
            accumulator = functools.reduce(Format.meet, (x.surveyed_in for x in data), accumulator)
        elif DTYPES[result.dtype].kind == "complex":
            magnitude = 2 * magnitude
        self._measure(self.certain, magnitude, result.quantum, accumulator.meet(formats.result))
        return dataclasses.replace(result, surveyed_in=accumulator)

    def booleans(self, counts: np.ndarray) -> None:
        """How many true terms each OR has. One of many terms is always true."""
        self.certain.load = max(self.certain.load, float(counts.mean()))

    def function(self, result: Enclosure) -> None:
        """The result of a function that is never exact."""
        self.possible.singular = True
        beyond = abs(result.value).max(initial=0) > self.device.format_of(result.dtype).largest
        if beyond or not result.finite or (self._reads_errors and np.isinf(result.radius).any()):
            self.certain.singular = True

    def whole_product(self, dtype: str, magnitude: np.ndarray, of_points: bool) -> None:
        """A product of many whole numbers. Unless they are points and it is exact, it counts as a function too."""
        if DTYPES[dtype].kind == "complex":
            magnitude = 2 * magnitude
        self.possible.singular = True
        self._subject_to_errors(of_points, magnitude, 1.0, self.device.format_of(dtype))

    def _subject_to_errors(self, counts: bool, magnitude: np.ndarray, quantum: float, format: Format) -> None:
        """Values of which the walk's errors say whether they count."""
        if not self._reads_errors:
            self._measure(self.possible, magnitude, quantum, format)
        elif counts:
            self._measure(self.certain, magnitude, quantum, format)

    def _measure(self, strain: Strain, magnitude: np.ndarray, quantum: float, format: Format) -> None:
        largest = float(magnitude.max(initial=0))
        if self.device.liberties and largest > MASKING:
            return
        limit = format.exact_up_to(quantum)
        if _COARSE <= quantum <= limit:
            strain.load = max(strain.load, largest / limit)
        if largest > limit and 2 * largest > format.largest:
            strain.overflows = True


class Survey:
    """The strain of one fill. It is taken from the walk that judges, unless errors could decide it."""

    def __init__(self, surveyor: Surveyor, walk_again: Callable[[Device], Surveyor]):
        self._surveyor = surveyor
        self._walk_again = walk_again
        self.cost = surveyor.cost

    @property
    def load(self) -> float:
        """Any two loads of up to 1 mean the same."""
        return self._strain(self._surveyor.possible.load > max(self._surveyor.certain.load, 1)).load

    @property
    def overflows(self) -> bool:
        return self._strain(self._surveyor.possible.overflows and not self._surveyor.certain.overflows).overflows

    @property
    def singular(self) -> bool:
        return self._strain(self._surveyor.possible.singular and not self._surveyor.certain.singular).singular

    def _strain(self, is_open: bool) -> Strain:
        if is_open or self._surveyor.values_follow_errors:
            return self._of_own_walk
        return self._surveyor.certain

    @functools.cached_property
    def _of_own_walk(self) -> Strain:
        return self._walk_again(self._surveyor.device).certain
