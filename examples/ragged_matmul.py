"""The kernel of `pallas_matmul.py` with a mistake, for opsuite to find and shrink to two vectors of 33.

Run: opsuite fuzz --target examples/ragged_matmul.py --time 10
"""

import pallas_matmul

DOMAIN = pallas_matmul.DOMAIN


def matmul(a, b, dtype):
    # The mistake: this rounds down, and so drops a ragged last block of K. Small and aligned sizes hide it.
    return pallas_matmul.tiled(a, b, dtype, steps=max(1, a.shape[1] // pallas_matmul.BLOCK))


dot_general = pallas_matmul.as_dot_general(matmul)
