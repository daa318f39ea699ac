"""A correct target that computes in another way than `jax.lax`. Any finding that needs it is a false alarm.

A convolution gathers its windows and multiplies matrices. A dot adds its terms last to first, in two halves.
A broadcast gathers by index.
"""

import functools
import math
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

sys.path.append(str(Path(__file__).parent / "planted"))

from _calls import ConvCall, DotCall, ExpandCall

_BATCHED = ((2,), (1,)), ((0,), (0,))


def _function(record, kernel):
    def function(*arguments, out_sharding=None, **options):
        call = record.of(*arguments, **options)
        operands = arguments[: record.arity]
        if out_sharding is None:
            return call.through(kernel, *operands)
        whole = (jax.sharding.reshard(operand, jax.sharding.PartitionSpec()) for operand in operands)
        return jax.sharding.reshard(call.through(kernel, *whole), out_sharding)

    return function


def _product(call, a, b):
    """Batch x M x K by batch x K x N."""
    dot = functools.partial(lax.dot_general, dimension_numbers=_BATCHED, precision=call.precision)
    result = np.dtype(call.preferred_element_type or a.dtype)
    half = a.shape[2] // 2
    a = lax.rev(a, [2])
    b = lax.rev(b, [1])
    if result.itemsize < 4:  # Halves that were rounded or converted one by one would not add up to the whole.
        return dot(a, b, preferred_element_type=call.preferred_element_type)
    parts = slice(half), slice(half, None)
    return lax.add(*(dot(a[:, :, part], b[:, part], preferred_element_type=result) for part in parts))


def _convolution(c, x, w):
    if 0 in (*c.shape, *c.lhs, *c.rhs):
        return jnp.zeros(c.shape, c.result_dtype)
    rank = len(c.lhs) - 2
    groups = c.feature_group_count * c.batch_group_count
    for axis in reversed(range(rank)):
        # Each spatial axis becomes (output, tap). A cell that holds no input reads an appended zero.
        size = c.lhs[2 + axis]
        starts = np.arange(c.shape[2 + axis]) * c.window_strides[axis] - c.padding[axis][0]
        cells = starts[:, None] + np.arange(c.rhs[2 + axis]) * c.rhs_dilation[axis]
        index, gap = np.divmod(cells, c.lhs_dilation[axis])
        x = lax.pad(x, np.zeros((), x.dtype), [(0, int(other == 2 + axis), 0) for other in range(x.ndim)])
        x = jnp.take(x, np.where((gap == 0) & (index >= 0) & (index < size), index, size), 2 + axis, mode="clip")
    if c.batch_group_count > 1:
        x = x.reshape(groups, c.shape[0], *x.shape[1:])
    else:
        x = x.reshape(c.shape[0], groups, c.rhs[1], *x.shape[2:]).swapaxes(0, 1)
    terms = math.prod(c.rhs[1:])
    windows = x.transpose(0, 1, *range(3, x.ndim, 2), 2, *range(4, x.ndim, 2)).reshape(groups, -1, terms)
    y = _product(c, windows, w.reshape(groups, -1, terms).swapaxes(1, 2))
    return y.reshape(groups, c.shape[0], -1, c.out_features).transpose(1, 0, 3, 2).reshape(c.shape)


def _broadcast(e, x):
    if 0 in e.shape:
        return jnp.zeros(e.shape, x.dtype)
    sizes = dict(zip(e.dimensions, e.operand))
    x = lax.transpose(x, np.argsort(e.dimensions).tolist()).reshape([sizes.get(i, 1) for i in range(len(e.shape))])
    for axis, size in enumerate(e.shape):
        if x.shape[axis] != size:
            x = jnp.take(x, np.zeros(size, np.int32), axis, mode="clip")
    return x


conv_general_dilated = _function(ConvCall, _convolution)
dot_general = _function(DotCall, _product)
broadcast_in_dim = _function(ExpandCall, _broadcast)
