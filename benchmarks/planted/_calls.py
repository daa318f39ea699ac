"""The arguments of each `jax.lax` function in one form. Calling such a record computes the right answer."""

import dataclasses
import math
from typing import Any

import numpy as np
from jax import lax


@dataclasses.dataclass(frozen=True)
class ConvCall:
    """Shapes and operands are in NCHW and OIHW order."""

    lhs: tuple[int, ...]
    rhs: tuple[int, ...]
    dtype: str
    numbers: lax.ConvDimensionNumbers
    named_padding: str | None
    window_strides: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]
    lhs_dilation: tuple[int, ...]
    rhs_dilation: tuple[int, ...]
    feature_group_count: int
    batch_group_count: int
    precision: Any
    preferred_element_type: Any

    arity = 2

    @classmethod
    def of(
        cls,
        lhs,
        rhs,
        window_strides,
        padding,
        lhs_dilation=None,
        rhs_dilation=None,
        dimension_numbers=None,
        feature_group_count=1,
        batch_group_count=1,
        precision=None,
        preferred_element_type=None,
    ):
        numbers = lax.conv_dimension_numbers(lhs.shape, rhs.shape, dimension_numbers)
        x, w = (tuple(array.shape[axis] for axis in spec) for array, spec in zip((lhs, rhs), numbers))
        dilations = [tuple(given or (1,) * (lhs.ndim - 2)) for given in (lhs_dilation, rhs_dilation)]
        named = padding if isinstance(padding, str) else None
        if named:
            extents = [(size - 1) * dilation + 1 for size, dilation in zip(w[2:], dilations[1])]
            padding = lax.padtype_to_pads(x[2:], extents, window_strides, named)
        window = tuple(window_strides), tuple((int(low), int(high)) for low, high in padding), *dilations
        options = feature_group_count, batch_group_count, precision, preferred_element_type
        return cls(x, w, lhs.dtype.name, numbers, named, *window, *options)

    @property
    def extents(self):
        return tuple((size - 1) * dilation + 1 for size, dilation in zip(self.rhs[2:], self.rhs_dilation))

    @property
    def shape(self):
        dilated = [max(0, (size - 1) * dilation + 1) for size, dilation in zip(self.lhs[2:], self.lhs_dilation)]
        axes = zip(dilated, self.padding, self.extents, self.window_strides)
        outputs = [max(0, (size + sum(pads) - extent) // stride + 1) for size, pads, extent, stride in axes]
        return (self.lhs[0] // self.batch_group_count, self.rhs[0], *outputs)

    @property
    def out_features(self):
        """Within one group."""
        return self.rhs[0] // (self.feature_group_count * self.batch_group_count)

    @property
    def strided(self):
        return max(self.window_strides, default=1) > 1

    @property
    def result_dtype(self):
        return np.dtype(self.preferred_element_type).name if self.preferred_element_type else self.dtype

    @property
    def channels_last(self):
        rank = len(self.lhs)
        image = (0, rank - 1, *range(1, rank - 1))
        return tuple(map(tuple, self.numbers)) == (image, (rank - 1, rank - 2, *range(rank - 2)), image)

    def __call__(self, x, w, **changes):
        names = [field.name for field in dataclasses.fields(self)]
        arguments = {name: getattr(self, name) for name in names[names.index("window_strides") :]}
        return lax.conv_general_dilated(x, w, **arguments | changes)

    def through(self, kernel, lhs, rhs):
        x, w = (lax.transpose(array, spec) for array, spec in zip((lhs, rhs), self.numbers))
        return lax.transpose(kernel(self, x, w), np.argsort(self.numbers.out_spec).tolist())


@dataclasses.dataclass(frozen=True)
class DotCall:
    """Operands are batch x M x K and batch x K x N."""

    lhs_order: tuple[int, ...]
    rhs_order: tuple[int, ...]
    batch: tuple[int, ...]
    rows: tuple[int, ...]
    summed: tuple[int, ...]
    columns: tuple[int, ...]
    dtype: str
    precision: Any
    preferred_element_type: Any

    arity = 2

    @classmethod
    def of(cls, lhs, rhs, dimension_numbers, precision=None, preferred_element_type=None):
        (lhs_summed, rhs_summed), (lhs_batch, rhs_batch) = dimension_numbers
        lhs_free = [axis for axis in range(lhs.ndim) if axis not in (*lhs_summed, *lhs_batch)]
        rhs_free = [axis for axis in range(rhs.ndim) if axis not in (*rhs_summed, *rhs_batch)]
        orders = (*lhs_batch, *lhs_free, *lhs_summed), (*rhs_batch, *rhs_summed, *rhs_free)
        groups = (lhs, lhs_batch), (lhs, lhs_free), (lhs, lhs_summed), (rhs, rhs_free)
        sizes = (tuple(array.shape[axis] for axis in axes) for array, axes in groups)
        return cls(*orders, *sizes, lhs.dtype.name, precision, preferred_element_type)

    shape = property(lambda self: self.batch + self.rows + self.columns)
    count = property(lambda self: math.prod(self.batch))
    m = property(lambda self: math.prod(self.rows))
    k = property(lambda self: math.prod(self.summed))
    n = property(lambda self: math.prod(self.columns))
    rhs_transposed = property(lambda self: list(self.rhs_order) != sorted(self.rhs_order))

    @property
    def batch_leads(self):
        rank = len(self.batch)
        return self.lhs_order[:rank] == self.rhs_order[:rank] == tuple(range(rank))

    def __call__(self, a, b):
        return lax.dot_general(a, b, (((2,), (1,)), ((0,), (0,))), self.precision, self.preferred_element_type)

    def through(self, kernel, lhs, rhs):
        a = lax.transpose(lhs, self.lhs_order).reshape(self.count, self.m, self.k)
        b = lax.transpose(rhs, self.rhs_order).reshape(self.count, self.k, self.n)
        return kernel(self, a, b).reshape(self.shape)


@dataclasses.dataclass(frozen=True)
class ExpandCall:
    operand: tuple[int, ...]
    shape: tuple[int, ...]
    dimensions: tuple[int, ...]
    dtype: str

    arity = 1

    @classmethod
    def of(cls, operand, shape, broadcast_dimensions):
        return cls(operand.shape, tuple(shape), tuple(broadcast_dimensions), operand.dtype.name)

    @property
    def new_axes(self):
        return [axis for axis in range(len(self.shape)) if axis not in self.dimensions]

    @property
    def stretched(self):
        return [axis for axis, size in zip(self.dimensions, self.operand) if size != self.shape[axis]]

    def __call__(self, x):
        return lax.broadcast_in_dim(x, self.shape, self.dimensions)

    def through(self, kernel, operand):
        return kernel(self, operand)
