"""A small language model, which `benchmarks/slips.py` edits."""

import os

import jax
import jax.numpy as jnp
import numpy as np

WIDTH, HEADS, LAYERS, LENGTH, WORDS = 64, 4, 3, 12, 96
SIZE = WIDTH // HEADS


def norm(x, gain):
    centred = x - x.mean(-1, keepdims=True)
    variance = (centred * centred).mean(-1, keepdims=True)
    inverse = jax.lax.rsqrt(variance + 1e-5)
    return centred * inverse * gain


def rotated(x):
    speeds = 10000.0 ** (-jnp.arange(SIZE // 2) / (SIZE // 2))
    angles = jnp.arange(LENGTH)[:, None] * speeds
    cos, sin = jnp.cos(angles).astype(x.dtype), jnp.sin(angles).astype(x.dtype)
    low, high = jnp.split(x, 2, axis=-1)
    return jnp.concatenate([low * cos - high * sin, high * cos + low * sin], -1)


def by_head(x):
    return x.reshape(-1, LENGTH, HEADS, SIZE).transpose(0, 2, 1, 3)


def attention(x, p):
    queries = rotated(by_head(x @ p["query"]))
    keys = rotated(by_head(x @ p["key"]))
    values = by_head(x @ p["value"])
    scores = jnp.einsum("bhqd,bhkd->bhqk", queries, keys) * SIZE**-0.5
    visible = jnp.tril(jnp.ones((LENGTH, LENGTH), bool))
    scores = jnp.where(visible, scores, -1e9)
    weights = jax.nn.softmax(scores, axis=-1)
    mixed = (weights @ values).transpose(0, 2, 1, 3).reshape(x.shape)
    return mixed @ p["out"]


def mlp(x, p):
    hidden = x @ p["up"] + p["bias"]
    hidden = jax.nn.gelu(hidden, approximate=False)
    return hidden @ p["down"]


def layer(x, p):
    x = x + attention(norm(x, p["first"]), p)
    return x + mlp(norm(x, p["second"]), p)


def function(params, tokens):
    x = params["words"][tokens] * WIDTH**0.5
    for p in params["layers"]:
        x = layer(x, p)
    x = x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6)
    logits = x @ params["words"].T
    return 30 * jnp.tanh(logits / 30)


random = np.random.default_rng(0)


def drawn(*shape, mean=0.0):
    return (mean + random.normal(size=shape) / shape[0] ** 0.5).astype(jnp.dtype(os.environ.get("DTYPE", "float32")))


layers = [
    {name: drawn(WIDTH, WIDTH) for name in ("query", "key", "value", "out")}
    | {"up": drawn(WIDTH, 4 * WIDTH), "bias": drawn(4 * WIDTH), "down": drawn(4 * WIDTH, WIDTH)}
    | {"first": drawn(WIDTH, mean=1), "second": drawn(WIDTH, mean=1)}
    for _ in range(LAYERS)
]
args = ({"words": drawn(WORDS, WIDTH), "layers": layers}, random.integers(WORDS, size=(2, LENGTH), dtype="int32"))
