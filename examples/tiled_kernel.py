"""A kernel file with a mistake, for opsuite to find and shrink.

Run: opsuite fuzz --target examples/tiled_kernel.py --cases 10
"""


def kernel(x, w, *, tile):
    # The mistake: this rounds down, and so drops a partial last tile.
    end = max(1, x.shape[1] // tile) * tile
    return x[:, :end] @ w[:end]


def reference(x, w):
    return x @ w


ARGS = {"x": "m k", "w": "k n"}
OPTIONS = {"tile": [8, 16, 128]}
