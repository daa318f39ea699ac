"""The batched 16-bit kernel views more than 32 columns as pairs, which raises where their number is odd."""

from _common import contraction

NEEDS = {"op": "dot", "dtype_family": "half", "batched": True, "n": {"min": 33}, "n_not_multiple_of_2": True}


@contraction(when=lambda d: d.dtype in ("bfloat16", "float16") and d.batch and d.n > 32)
def dot_general(d, a, b):
    pairs = b.reshape(d.count, d.k, d.n // 2, 2)
    return d(a, pairs.reshape(b.shape))
