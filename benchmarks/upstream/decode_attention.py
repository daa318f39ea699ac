import functools

from _revision import load

shipped = load("jax", "jax/experimental/pallas/ops/gpu/decode_attention.py")
kernel, reference = functools.partial(shipped.gqa, block_k=16, interpret=True), shipped.gqa_reference
ARGS = {"q": "b h*g 16", "k": "b s h 16", "v": "b s h 16"}
OPTIONS = {"k_splits": [1, 2], "return_residuals": [False, True]}
DOMAIN = {"sizes": {"b": [1, 2, 3], "h": [1, 2], "g": [1, 4], "s": [32, 64]}}
