"""Convolution in NumPy, on arrays in the order (batch or output feature, feature, spatial...).

Each pair of an output position and a kernel position reads one input position, or a zero. The three
functions gather those into a matrix and multiply, a band of outputs at a time to bound the memory.
"""

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from opsuite.ops.conv.window import Window
from opsuite.program.graph import Shape

_BAND_ELEMENTS = 1 << 21


def _reads(windows: tuple[Window, ...], rows: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Bands of flat output positions, each with its `_positions`."""
    outputs, taps = math.prod(w.output for w in windows), math.prod(w.kernel for w in windows)
    band = max(1, _BAND_ELEMENTS // max(1, rows * taps))
    for start in range(0, outputs, band):
        stop = min(outputs, start + band)
        yield slice(start, stop), _positions(windows, start, stop)


@functools.lru_cache(4)  # Every fill asks for the same ones, several times.
def _positions(windows: tuple[Window, ...], start: int, stop: int) -> np.ndarray:
    """The flat input position read at [tap, output]. Padding and holes read the position one past the end."""
    flat, later = np.arange(start, stop), math.prod(w.output for w in windows)
    index, real = np.zeros((1, len(flat)), np.int64), np.ones((1, len(flat)), bool)
    for w in windows:
        later //= w.output
        place = flat // later % w.output * w.stride + np.arange(w.kernel)[:, None] * w.kernel_dilation - w.low
        inside = (place >= 0) & (place < w.dilated) & (place % w.input_dilation == 0)
        index = (index[:, None] * w.size + place // w.input_dilation).reshape(-1, len(flat))
        real = (real[:, None] & inside).reshape(-1, len(flat))
    return np.where(real, index, math.prod(w.size for w in windows))


class Convolution:
    """A convolution of an input of shape `lhs` with a kernel of shape `rhs`, and its two adjoints."""

    def __init__(self, lhs: Shape, rhs: Shape, windows: Sequence[Window], feature_groups: int, batch_groups: int):
        self.lhs, self.rhs, self.windows = lhs, rhs, tuple(windows)
        self.by_batch = batch_groups > 1
        self.groups = feature_groups * batch_groups
        self.batch, self.inputs, self.outputs = lhs[0] // batch_groups, rhs[1], rhs[0] // self.groups
        self.taps, self.positions = math.prod(rhs[2:]), math.prod(lhs[2:])
        self.spatial = tuple(w.output for w in windows)

    def forward(self, x: np.ndarray, w: np.ndarray) -> np.ndarray:
        y = np.zeros((self.batch, self.groups, self.outputs, math.prod(self.spatial)), np.result_type(x, w))
        for band, patches in self._patches(x):
            y[..., band] = self._kernel(w) @ patches
        return y.reshape(self.batch, self.rhs[0], *self.spatial)

    def kernel_adjoint(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        w = np.zeros((self.groups, self.outputs, self.inputs * self.taps), np.result_type(x, y))
        for band, patches in self._patches(x):
            for image, cotangent in zip(patches, self._result(y)[..., band]):
                w += cotangent @ image.swapaxes(-1, -2)
        return w.reshape(self.rhs)

    def input_adjoint(self, y: np.ndarray, w: np.ndarray) -> np.ndarray:
        rows = self.batch * self.groups * self.inputs
        x = np.zeros((self.batch, self.groups, self.inputs, self.positions + 1), np.result_type(y, w))
        starts = np.arange(rows)[:, None] * (self.positions + 1)
        for band, reads in _reads(self.windows, rows):
            patches = self._kernel(w).swapaxes(-1, -2) @ self._result(y)[..., band]
            np.add.at(x.reshape(-1), (starts + reads.ravel()).ravel(), patches.ravel())
        return (x.swapaxes(0, 1) if self.by_batch else x)[..., :-1].reshape(self.lhs)

    def _patches(self, x: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Bands of the matrix [image, group, input feature and tap, output position]."""
        if self.by_batch:
            x = x.reshape(self.groups, self.batch, self.inputs, self.positions).swapaxes(0, 1)
        else:
            x = x.reshape(self.batch, self.groups, self.inputs, self.positions)
        x = np.concatenate([x, np.zeros((*x.shape[:3], 1), x.dtype)], axis=3)
        for band, reads in _reads(self.windows, math.prod(x.shape[:3])):
            yield band, x.take(reads, 3).reshape(*x.shape[:2], self.inputs * self.taps, reads.shape[1])

    def _kernel(self, w: np.ndarray) -> np.ndarray:
        return w.reshape(self.groups, self.outputs, self.inputs * self.taps)

    def _result(self, y: np.ndarray) -> np.ndarray:
        return y.reshape(self.batch, self.groups, self.outputs, math.prod(self.spatial))
