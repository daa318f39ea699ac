"""Turns a faulty kernel, and the calls that are dispatched to it, into a function with the signature of `jax.lax`.

Every other call goes to `jax.lax` untouched, and so does one with an empty result. A kernel sees its operands in
one plain layout and unsharded, so that its file holds the mistake and little else.
"""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from _calls import ConvCall, DotCall, ExpandCall
from jax import lax


@dataclasses.dataclass(frozen=True)
class Dispatch:
    describe: Callable
    otherwise: Callable
    when: Callable
    kernel: Callable

    def __call__(self, *arguments, **options):
        sharding = options.get("out_sharding")
        call = self.describe(*arguments, **{name: options[name] for name in options.keys() - {"out_sharding"}})
        if 0 in call.shape or not self.when(call):
            return self.otherwise(*arguments, **options)
        operands = arguments[: call.arity]
        if sharding is None:
            return call.through(self.kernel, *operands)
        whole = (jax.sharding.reshard(operand, jax.sharding.PartitionSpec()) for operand in operands)
        return jax.sharding.reshard(call.through(self.kernel, *whole), sharding)


def convolution(when):
    return functools.partial(Dispatch, ConvCall.of, lax.conv_general_dilated, when)


def contraction(when):
    return functools.partial(Dispatch, DotCall.of, lax.dot_general, when)


def broadcast(when):
    return functools.partial(Dispatch, ExpandCall.of, lax.broadcast_in_dim, when)


def position(x, axis):
    """Each element's index along `axis`."""
    return lax.broadcasted_iota(jnp.int32, x.shape, axis % x.ndim)


def keep(x, mask):
    return lax.select(mask, x, jnp.zeros_like(x))


def whole_tiles(x, axis, width):
    """Zeroes what lies past the last whole tile."""
    return keep(x, position(x, axis) < x.shape[axis] // width * width)


def first_for_all(x):
    """What is read when the stride of the leading axis is 0."""
    return jnp.broadcast_to(x[:1], x.shape)
