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
from opsuite.program.records import changed, replaced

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
    flat, later = np.arange(start, stop), math.prod(w.output for w in windows)
    index, real = np.zeros((1, len(flat)), np.int64), np.ones((1, len(flat)), bool)
    for w in windows:
        later //= w.output
        taps = np.arange(w.kernel)[:: -1 if w.reversed else 1, None]
        place = flat // later % w.output * w.stride + taps * w.kernel_dilation - w.low
        inside = (place >= 0) & (place < w.dilated) & (place % w.input_dilation == 0)
        index = (index[:, None] * w.size + place // w.input_dilation).reshape(-1, len(flat))
        real = (real[:, None] & inside).reshape(-1, len(flat))
    return np.where(real, index, math.prod(w.size for w in windows))


def reads(windows: tuple[Window, ...], rows: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Bands of flat output positions, each with its `positions`. A band over so many `rows` fits in memory."""
    outputs, taps = math.prod(w.output for w in windows), math.prod(w.kernel for w in windows)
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
