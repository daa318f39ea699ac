"""Convolution in NumPy, on arrays in the order (batch or output feature, feature, spatial...).

Each pair of an output position and a kernel position reads one input position, or a zero. The three
functions gather those into a matrix and multiply, a band of outputs at a time to bound the memory.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from opsuite.program.types import Shape
from opsuite.steps.window import Window, reads


class Convolver:
    """A convolution of an input of shape `lhs` with a kernel of shape `rhs`, and its two adjoints."""

    def __init__(self, lhs: Shape, rhs: Shape, windows: Sequence[Window], feature_groups: int, batch_groups: int):
        self.lhs = lhs
        self.rhs = rhs
        self.windows = tuple(windows)
        self.by_batch = batch_groups > 1
        self.groups = feature_groups * batch_groups
        self.batch = lhs[0] // batch_groups
        self.inputs = rhs[1]
        self.outputs = rhs[0] // self.groups
        self.taps = math.prod(rhs[2:])
        self.positions = math.prod(lhs[2:])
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
        for band, places in reads(self.windows, rows):
            patches = self._kernel(w).swapaxes(-1, -2) @ self._result(y)[..., band]
            np.add.at(x.reshape(-1), (starts + places.ravel()).ravel(), patches.ravel())
        return (x.swapaxes(0, 1) if self.by_batch else x)[..., :-1].reshape(self.lhs)

    def _patches(self, x: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Bands of the matrix [image, group, input feature and tap, output position]."""
        if self.by_batch:
            x = x.reshape(self.groups, self.batch, self.inputs, self.positions).swapaxes(0, 1)
        else:
            x = x.reshape(self.batch, self.groups, self.inputs, self.positions)
        x = np.concatenate([x, np.zeros((*x.shape[:3], 1), x.dtype)], axis=3)
        for band, places in reads(self.windows, math.prod(x.shape[:3])):
            yield band, x.take(places, 3).reshape(*x.shape[:2], self.inputs * self.taps, places.shape[1])

    def _kernel(self, w: np.ndarray) -> np.ndarray:
        return w.reshape(self.groups, self.outputs, self.inputs * self.taps)

    def _result(self, y: np.ndarray) -> np.ndarray:
        return y.reshape(self.batch, self.groups, self.outputs, math.prod(self.spatial))
