"""One axis of a sliding window, for convolutions and pools."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from opsuite.errors import at_least, require
from opsuite.program.choices import Choices
from opsuite.program.edits import SIZE
from opsuite.program.places import NOWHERE, coordinates_of, strides_of
from opsuite.program.records import changed, replaced
from opsuite.program.streams import Factor, indices

Padding = Literal["SAME", "SAME_LOWER", "VALID"]
_BAND_ELEMENTS = 1 << 21


@dataclasses.dataclass(frozen=True, kw_only=True)
class Window:
    """A kernel sliding along an input that is dilated first and then padded. Negative padding cuts."""

    size: int = dataclasses.field(default=1, metadata=SIZE)
    kernel: int = dataclasses.field(default=1, metadata=SIZE)
    stride: int = 1
    low: int = 0
    high: int = 0
    input_dilation: int = 1
    kernel_dilation: int = 1
    reversed: bool = False
    """StableHLO's `window_reversal`: the kernel's last tap meets the first input. Only a convolution takes it."""

    def __post_init__(self) -> None:
        at_least(0, size=self.size)
        at_least(1, kernel=self.kernel, stride=self.stride)
        at_least(1, input_dilation=self.input_dilation, kernel_dilation=self.kernel_dilation)
        require(self.padded >= 0, f"padding ({self.low}, {self.high}) cuts more than all {self.dilated} inputs")

    @property
    def dilated(self) -> int:
        """The input's length after dilation."""
        return (self.size - 1) * self.input_dilation + 1 if self.size else 0

    @property
    def padded(self) -> int:
        return self.low + self.dilated + self.high

    @property
    def extent(self) -> int:
        """The kernel's length after dilation."""
        return (self.kernel - 1) * self.kernel_dilation + 1

    @property
    def output(self) -> int:
        return max(0, (self.padded - self.extent) // self.stride + 1)

    @property
    def meets_data(self) -> bool:
        """Whether any output reads more than padding and holes."""
        taps = itertools.product(range(self.output), range(self.kernel))
        places = (output * self.stride + tap * self.kernel_dilation - self.low for output, tap in taps)
        return any(0 <= place < self.dilated and place % self.input_dilation == 0 for place in places)

    @property
    def _reaches(self) -> np.ndarray:
        """How far past an output's start each tap reads, in the dilated input."""
        return np.arange(self.kernel)[:: -1 if self.reversed else 1] * self.kernel_dilation - self.low

    def read_by(self, outputs: np.ndarray) -> np.ndarray:
        """At [tap, output]: the input that is read, or `NOWHERE` for padding and holes."""
        return _whole_below(outputs * self.stride + self._reaches[:, None], self.input_dilation, self.size)

    def reading(self, inputs: np.ndarray) -> np.ndarray:
        """At [tap, input]: the output that reads it, or `NOWHERE`."""
        return _whole_below(inputs * self.input_dilation - self._reaches[:, None], self.stride, self.output)

    def inputs_of(self, outputs: range) -> range:
        """Those that these outputs may read."""
        first = outputs[0] * self.stride - self.low
        last = outputs[-1] * self.stride - self.low + self.extent - 1
        return range(max(0, -(-first // self.input_dilation)), min(self.size, last // self.input_dilation + 1))

    def outputs_of(self, inputs: range) -> range:
        """Those that may read these inputs."""
        first = inputs[0] * self.input_dilation + self.low - self.extent + 1
        last = inputs[-1] * self.input_dilation + self.low
        return range(max(0, -(-first // self.stride)), min(self.output, last // self.stride + 1))

    def readers(self, outputs: range, weights: Factor) -> Factor:
        """At [input, tap]: the weight of the one of `outputs` that reads it, or 0."""
        return lambda inputs: _weighed(self.reading(indices(inputs)).T, outputs, weights)

    def reads(self, inputs: range, weights: Factor) -> Factor:
        """At [output, tap]: the weight of the one of `inputs` that it reads, or 0."""
        return lambda outputs: _weighed(self.read_by(indices(outputs)).T, inputs, weights)

    def padded_as(self, mode: str) -> "Window":
        """The window with the padding that `SAME`, `SAME_LOWER` or `VALID` stands for."""
        outputs = -(-self.size // self.stride)
        total = 0 if mode == "VALID" else max(0, (outputs - 1) * self.stride + self.extent - self.size)
        low = (total + 1) // 2 if mode == "SAME_LOWER" else total // 2
        return dataclasses.replace(self, low=low, high=total - low)

    def fitted(self, size: int) -> "Window":
        """The nearest window over `size` elements that has an output."""
        low, high = (self.low, self.high) if size >= self.size else (max(self.low, 1 - size), max(self.high, 0))
        window = dataclasses.replace(self, size=size, low=low, high=high)
        return dataclasses.replace(window, kernel=min(self.kernel, (window.padded - 1) // self.kernel_dilation + 1))


def _whole_below(dividend: np.ndarray, divisor: int, end: int) -> np.ndarray:
    """The quotient where it is a whole number from 0 to just below `end`, and else `NOWHERE`."""
    quotient, rest = np.divmod(dividend, divisor)
    return np.where((rest == 0) & (quotient >= 0) & (quotient < end), quotient, NOWHERE)


def _weighed(positions: np.ndarray, span: range, weights: Factor) -> np.ndarray:
    """The weight of each position, and 0 for those outside the span."""
    found = np.zeros(positions.shape, np.int64)
    inside = (positions >= span.start) & (positions < span.stop)
    if inside.any():
        used = range(positions[inside].min(), positions[inside].max() + 1)
        found[inside] = weights(used)[positions[inside] - used.start, 0]
    return found


def check_padding(padding: Padding | None, windows: Sequence[Window]) -> None:
    plain = all((w.low, w.high, w.input_dilation) == (0, 0, 1) for w in windows)
    require(plain or not padding, f"padding={padding!r} excludes low, high and input_dilation")


def described(windows: Sequence[Window]) -> list[str]:
    """A word for each way of sliding that is not the plainest."""
    return [
        f"{name}={','.join(str(int(getattr(w, name))) for w in windows)}"
        for name in ("stride", "low", "high", "input_dilation", "kernel_dilation", "reversed")
        if any(getattr(w, name) != getattr(Window, name) for w in windows)
    ]


def simpler_windows(windows: tuple[Window, ...]) -> Iterator[tuple[Window, ...]]:
    """Plainer ones that differ in several fields at once."""
    for fields in (("stride",), ("input_dilation",), ("kernel_dilation",), ("low", "high"), ("kernel",)):
        reset = {name: getattr(Window, name) for name in fields}
        yield tuple(next(changed(w, **reset), w) for w in windows)
    yield tuple(next(changed(w, low=max(w.low, 0), high=max(w.high, 0)), w) for w in windows)
    for index, w in enumerate(windows):
        # Steps that keep the number of outputs, which a change of one field alone would not.
        for window in (
            *changed(w, size=w.size - w.kernel + 1, kernel=1),
            *(changed(w, size=w.size - 1, kernel=w.kernel - 1) if w.size > 1 else ()),
            *(changed(w, low=0, high=0, size=w.padded) if w.padded < 64 else ()),
            *(changed(w, low=w.low - _sign(w.low), high=w.high - _sign(w.high))),
        ):
            if window.size:
                yield replaced(windows, index, window)


def _sign(value: int) -> int:
    return (value > 0) - (value < 0)


def draw_window(choices: Choices, size: int) -> Window:
    """For a step in a graph. Each departure from the plainest is rare, so that most windows meet their data."""
    ends = {0: 8, 1: 5, 2: 2, 4: 1, -1: 1}
    return Window(
        size=size + 2,
        kernel=choices.weighted({2: 6, 3: 5, 1: 2, 4: 1, max(size, 1): 1}),
        stride=choices.weighted({1: 6, 2: 4, 3: 1}),
        low=choices.weighted(ends),
        high=choices.weighted(ends),
        input_dilation=choices.weighted({1: 12, 2: 2, 3: 1}),
        kernel_dilation=choices.weighted({1: 10, 2: 2, 3: 1}),
    ).fitted(size)


@functools.lru_cache(4)  # Every fill asks for the same ones, several times.
def positions(windows: tuple[Window, ...], start: int, stop: int) -> np.ndarray:
    """The flat input position read at [tap, output]. Padding and holes read the position one past the end."""
    sizes = tuple(w.size for w in windows)
    places = places_read(windows, np.arange(start, stop), strides_of(sizes))
    return np.where(places == NOWHERE, math.prod(sizes), places)


def places_read(windows: Sequence[Window], outputs: np.ndarray, strides: Sequence[int]) -> np.ndarray:
    """At [tap, output], for flat output positions and an input with these strides. Padding and holes are `NOWHERE`."""
    coordinates = coordinates_of(outputs, tuple(w.output for w in windows))
    return _joined([w.read_by(at) for w, at in zip(windows, coordinates)], strides, len(outputs))


def places_reading(windows: Sequence[Window], inputs: np.ndarray, strides: Sequence[int]) -> np.ndarray:
    """The other way round: at [tap, input], the place of the output that reads it."""
    coordinates = coordinates_of(inputs, tuple(w.size for w in windows))
    return _joined([w.reading(at) for w, at in zip(windows, coordinates)], strides, len(inputs))


def _joined(coordinates: Sequence[np.ndarray], strides: Sequence[int], count: int) -> np.ndarray:
    """From a coordinate at [tap, element] along each axis, the place for each combination of taps."""
    index = np.zeros((1, count), np.int64)
    real = np.ones((1, count), bool)
    for at, stride in zip(coordinates, strides):
        index = (index[:, None] + at * stride).reshape(-1, count)
        real = (real[:, None] & (at != NOWHERE)).reshape(-1, count)
    return np.where(real, index, NOWHERE)


def reads(windows: tuple[Window, ...], rows: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Bands of flat output positions, each with its `positions`. A band over so many `rows` fits in memory."""
    outputs = math.prod(w.output for w in windows)
    taps = math.prod(w.kernel for w in windows)
    band = max(1, _BAND_ELEMENTS // max(1, rows * taps))
    for start in range(0, outputs, band):
        stop = min(outputs, start + band)
        yield slice(start, stop), positions(windows, start, stop)


def read_windows(
    attributes: Mapping[str, Any], sizes: Sequence[int], kernels: Sequence[int], *dilations: str
) -> tuple[Window, ...]:
    """From a StableHLO operation, which names its input and kernel dilations so."""
    ones = (1,) * len(sizes)
    strides, inputs, taps = (attributes.get(name) or ones for name in ("window_strides", *dilations))
    pads = np.reshape(attributes.get("padding", [(0, 0)] * len(sizes)), (-1, 2)).tolist()
    return tuple(
        Window(size=size, kernel=kernel, stride=stride, low=low, high=high, input_dilation=i, kernel_dilation=k)
        for size, kernel, stride, (low, high), i, k in zip(sizes, kernels, strides, pads, inputs, taps)
    )
