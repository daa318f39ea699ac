"""Correct ragged dots, scaled dots, attention and pools that compute in other ways than JAX's.

Any finding that needs this target is a false alarm. Each takes the liberties that a real kernel may, and writes junk
wherever nothing is promised.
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

from _calls import DotCall
from _kernels import AttentionCall, PoolCall, RaggedCall, ScaledCall

_TILE = 16


def reduce_window(operand, init_value, *arguments, **options):
    """Gathers each window and then reduces it, so that tied winners share a gradient."""
    p = PoolCall.of(operand, init_value, *arguments, **options)
    x = operand
    for axis in reversed(range(operand.ndim)):
        size = operand.shape[axis]
        starts = np.arange(p.shape[axis]) * p.strides[axis] - p.padding[axis][0]
        index, gap = np.divmod(
            starts[:, None] + np.arange(p.window[axis]) * p.window_dilation[axis], p.base_dilation[axis]
        )
        x = lax.pad(x, init_value, [(0, int(other == axis), 0) for other in range(x.ndim)])
        x = jnp.take(x, np.where((gap == 0) & (index >= 0) & (index < size), index, size), axis, mode="clip")
    reduce = {lax.add: lax.reduce_sum, lax.max: lax.reduce_max, lax.min: lax.reduce_min}[p.computation]
    return reduce(x, tuple(range(1, x.ndim, 2)))


def ragged_dot_general(lhs, rhs, group_sizes, numbers, out_sharding=None, **options):
    """Loops over the groups. It chooses among whole results, or multiplies by a mask."""
    if out_sharding is not None:
        whole = (jax.sharding.reshard(x, jax.sharding.PartitionSpec()) for x in (lhs, rhs, group_sizes))
        return jax.sharding.reshard(ragged_dot_general(*whole, numbers, **options), out_sharding)
    r = RaggedCall.of(lhs, rhs, group_sizes, numbers, **options)
    group = r.group_of(group_sizes)
    ((summed, rhs_summed), (batch, rhs_batch)) = numbers.dot_dimension_numbers
    if r.mode == "contracting":
        dot = functools.partial(lax.dot_general, rhs=rhs, dimension_numbers=numbers.dot_dimension_numbers, **options)
        return lax.map(lambda g: dot(lhs * (group == g).astype(lhs.dtype)), jnp.arange(r.groups))
    (axis,) = numbers.rhs_group_dimensions or [rhs.ndim]
    matrices = jnp.moveaxis(rhs, axis, 0) if r.mode == "rows" else rhs[None]
    rhs_summed, rhs_batch = (tuple(a - (a > axis) for a in axes) for axes in (rhs_summed, rhs_batch))
    order = [*batch, *(a for a in range(lhs.ndim) if a not in (*summed, *batch))]
    group = group.transpose(*order, *summed).reshape(
        [group.shape[a] for a in order] + [1] * (len(r.shape) - len(order))
    )

    def visit(result, each):
        mine = group == each[0] if r.mode == "rows" else group < r.groups
        product = lax.dot_general(lhs, each[1], ((summed, rhs_summed), (batch, rhs_batch)), **options)
        return lax.select(jnp.broadcast_to(mine, r.shape), product, result), None

    junk = jnp.full(r.shape, np.nan if jnp.issubdtype(r.result_dtype, jnp.inexact) else 1, r.result_dtype)
    return lax.scan(visit, junk, (jnp.arange(len(matrices)), matrices))[0]


def scaled_dot(lhs, rhs, **options):
    """Sums each block before it scales, as tensor cores do."""
    s = ScaledCall.of(lhs, rhs, **options)
    d = DotCall.of(lhs, rhs, s.dimension_numbers)
    block = math.gcd(*s.blocks)
    a, a_scale = (_matrices(x, d.lhs_order, d.count, d.m, d.k // block, block) for x in (lhs, s.spread(0)))
    b, b_scale = (_matrices(x, d.rhs_order, d.count, d.k // block, block, d.n) for x in (rhs, s.spread(1)))
    sums = jnp.einsum("bmjk,bjkn->bmjn", a, b, precision="highest")
    return (sums * (a_scale[..., :1] * b_scale[:, None, :, 0])).sum(2).reshape(d.shape).astype(s.result_dtype)


def _matrices(x, order, *shape):
    return x.astype(jnp.float32).transpose(order).reshape(shape)


def dot_product_attention(query, key, value, *arguments, **options):
    """Flash attention. In half precision with an even head size it has FlashAttention-2's backward pass too."""
    a = AttentionCall.of(query, key, value, *arguments, **options)
    q, k, v = (x.reshape((1, *x.shape)[-4:]).swapaxes(1, 2) for x in (query, key, value))
    k, v = (jnp.repeat(x, a.group, 1) for x in (k, v))
    bias = jnp.where(a.visible(), 0 if a.bias is None else a.bias, -np.inf).astype(jnp.float32)
    flash = _flash_with_backward if q.dtype.itemsize == 2 and a.head_dim % 2 == 0 else _flash
    result, log_sum = flash(q, k, v, jnp.broadcast_to(bias, (*q.shape[:3], a.keys)), a.factor)
    result = jnp.where(jnp.isfinite(log_sum)[..., None], result, 77)
    if a.query_seq_lengths is not None:
        result = jnp.where(jnp.arange(a.queries)[:, None] < a.query_seq_lengths.reshape(-1, 1, 1, 1), result, 0)
    results = result.swapaxes(1, 2).reshape(query.shape), log_sum.swapaxes(1, 2).reshape(query.shape[:-1])
    return (results[0], results[1].astype(query.dtype)) if a.return_residual else results[0]


def _product(equation, a, b):
    return jnp.einsum(equation, a.astype(b.dtype), b, preferred_element_type=jnp.promote_types(b.dtype, jnp.float32))


def _logits(q, k, bias, scale):
    """To base 2, from queries that are scaled in their own type."""
    return _product("bnth,bnsh->bnts", q * (scale / math.log(2)), k).astype(jnp.float32) + bias / math.log(2)


def _flash(q, k, v, bias, scale):
    def tiles(x, axis, value):
        x = lax.pad(x, np.array(value, x.dtype), [(0, -k.shape[2] % _TILE * (i == axis), 0) for i in range(4)])
        return jnp.moveaxis(x.reshape(*x.shape[:axis], x.shape[axis] // _TILE, _TILE, *x.shape[axis + 1 :]), axis, 0)

    def visit(state, tile):
        (top, total, result) = state
        logits = _logits(q, tile[0], tile[2], scale)
        # The derivative of a maximum looks for an equal element, and finds none if a fusion rounds it otherwise.
        new = lax.stop_gradient(jnp.maximum(top, logits.max(-1, keepdims=True)))
        weights = jnp.exp2(logits - new)
        kept = jnp.exp2(top - new)
        mixed = _product("bnts,bnsh->bnth", weights, tile[1]).astype(jnp.float32)
        return (new, total * kept + weights.sum(-1, keepdims=True), result * kept + mixed), None

    column = jnp.zeros((*q.shape[:3], 1), jnp.float32)
    start = column - 1e30, column, jnp.zeros(q.shape, jnp.float32)
    (top, total, result), _ = lax.scan(visit, start, (tiles(k, 2, 0), tiles(v, 2, 0), tiles(bias, 3, -np.inf)))
    divisor = jnp.where(total > 0, total, 1)
    log_sum = jnp.where(total > 0, top * math.log(2) + jnp.log(divisor), np.inf)
    return (result / divisor).astype(q.dtype), log_sum[..., 0]


def _forward(q, k, v, bias, scale):
    results = _flash(q, k, v, bias, scale)
    return results, (q, k, v, bias, *results)


def _backward(scale, kept, cotangents):
    (q, k, v, bias, result, log_sum) = kept
    (g, _) = cotangents
    weights = jnp.exp2(_logits(q, k, bias, scale) - log_sum[..., None] / math.log(2))
    mean = (g.astype(jnp.float32) * result.astype(jnp.float32)).sum(-1, keepdims=True)
    logits = weights * (_product("bnth,bnsh->bnts", g, v) - mean)
    dq = _product("bnts,bnsh->bnth", logits, k) * scale
    dk = _product("bnts,bnth->bnsh", logits * scale, q)
    return *(x.astype(q.dtype) for x in (dq, dk, _product("bnts,bnth->bnsh", weights, g))), logits


_flash_with_backward = jax.custom_vjp(_flash, nondiff_argnums=(4,))
_flash_with_backward.defvjp(_forward, _backward)
