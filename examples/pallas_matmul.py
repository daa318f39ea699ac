"""A tiled Pallas matmul behind the signature of `lax.dot_general`.

    opsuite fuzz --target examples/pallas_matmul.py

It runs through Triton on a GPU, and in interpret mode anywhere else.
"""

import functools
import math

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton

# Triton multiplies blocks whose sides are powers of two, 16 or more.
BLOCK = 32

DOMAIN = {
    "dtypes": ["float32", "bfloat16", "float16"],
    "contexts": ["constants", "neighbours", "transforms"],
    # Interpret mode copies whole operands for each block, so large cases take minutes there.
    "where": {"derivative": False, "mixed_operands": False, "long_axis": False, "elements": {"max": 100_000}},
}


def _inside(ref, row, column):
    """The block of `ref` that starts there, and which of its elements exist."""
    rows, columns = (lax.broadcasted_iota(jnp.int32, (BLOCK, BLOCK), axis) for axis in (0, 1))
    mask = (row + rows < ref.shape[0]) & (column + columns < ref.shape[1])
    return ref.at[pl.ds(row, BLOCK), pl.ds(column, BLOCK)], mask


def _load(ref, row, column):
    block, mask = _inside(ref, row, column)
    return triton.load(block, mask=mask, other=jnp.zeros((BLOCK, BLOCK), ref.dtype))


def _kernel(a_ref, b_ref, out_ref, *, steps):
    row, column = pl.program_id(0) * BLOCK, pl.program_id(1) * BLOCK

    def add_block(step, total):
        a, b = _load(a_ref, row, step * BLOCK), _load(b_ref, step * BLOCK, column)
        return total + jnp.dot(a, b, precision="highest", preferred_element_type=jnp.float32)

    total = lax.fori_loop(0, steps, add_block, jnp.zeros((BLOCK, BLOCK), jnp.float32))
    block, mask = _inside(out_ref, row, column)
    triton.store(block, total.astype(out_ref.dtype), mask=mask)


def tiled(a, b, dtype, steps):
    """The product of two matrices, summed over their first `steps` blocks of K."""
    shape, on_gpu = (a.shape[0], b.shape[1]), jax.default_backend() == "gpu"
    return pl.pallas_call(
        functools.partial(_kernel, steps=steps),
        out_shape=jax.ShapeDtypeStruct(shape, dtype),
        grid=tuple(pl.cdiv(size, BLOCK) for size in shape),
        # Without these, some releases of JAX choose Mosaic GPU.
        compiler_params=triton.CompilerParams() if on_gpu else None,
        interpret=not on_gpu,
    )(a, b)


def matmul(a, b, dtype):
    return tiled(a, b, dtype, steps=pl.cdiv(a.shape[1], BLOCK))


def as_dot_general(matmul):
    """Any contraction is a batch of matrix products, once its axes are moved and merged."""

    def dot_general(lhs, rhs, dimension_numbers, precision=None, preferred_element_type=None):
        (lhs_summed, rhs_summed), (lhs_batch, rhs_batch) = dimension_numbers
        lhs_free = [axis for axis in range(lhs.ndim) if axis not in (*lhs_summed, *lhs_batch)]
        rhs_free = [axis for axis in range(rhs.ndim) if axis not in (*rhs_summed, *rhs_batch)]
        shape = [lhs.shape[axis] for axis in (*lhs_batch, *lhs_free)] + [rhs.shape[axis] for axis in rhs_free]
        dtype = preferred_element_type or lhs.dtype
        if not (lhs.size and rhs.size):
            return jnp.zeros(shape, dtype)
        a, b = _merged(lhs, lhs_batch, lhs_free, lhs_summed), _merged(rhs, rhs_batch, rhs_summed, rhs_free)
        return lax.map(lambda pair: matmul(*pair, dtype), (a, b)).reshape(shape)

    return dot_general


def _merged(array, *groups):
    sizes = [math.prod(array.shape[axis] for axis in group) for group in groups]
    return jnp.transpose(array, [axis for group in groups for axis in group]).reshape(sizes)


dot_general = as_dot_general(matmul)
