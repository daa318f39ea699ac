import os

from _revision import load

REVISION = os.environ["OPSUITE_REVISION"]
shipped = load("jax", f"jax/experimental/pallas/ops/{'' if REVISION.startswith('7d27c319b2') else 'gpu/'}attention.py")
# Queries and keys could differ in number only from bd9a10e4eb on, and the backward pass of 2023 no longer runs.
KEYS = "s" if REVISION.startswith("bd9a10e4eb") else "t"
ARGS = {"q": "1 t h 16", "k": f"1 {KEYS} h 16", "v": f"1 {KEYS} h 16"}
OPTIONS = {"block_q": [16, 32], "block_k": [16, 32], "causal": [False] if KEYS == "s" else [False, True]}
GRADIENTS = ["q", "k", "v"] if REVISION.startswith("b8b9f2bc33") else []
DOMAIN = {"dtypes": ["float16"], "sizes": {"h": [1, 2], "t": [32, 64, 96], KEYS: [32, 64, 96]}}


def kernel(q, k, v, *, causal, **blocks):
    if hasattr(shipped, "BlockSizes"):
        blocks = {"block_sizes": shipped.BlockSizes(*[*blocks.values()] * 2, *reversed(blocks.values()))}
    return shipped.mha(q, k, v, None, causal=causal, interpret=True, **blocks)


def reference(q, k, v, *, causal):
    return shipped.mha_reference(q, k, v, None, causal=causal).astype(q.dtype)
