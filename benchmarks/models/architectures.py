"""Small models, built as large ones are. Each gives logits, and applies dropout if it has a key."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from benchmarks.models import layers
from benchmarks.models.layers import Initialiser, conv, dropout, folded, layer_norm, rms_norm, widened

_CLASSES = 37
_EXPERTS = 4
_PATCH = 4


@dataclasses.dataclass(frozen=True)
class Size:
    width: int = 32
    length: int = 12
    """Of a sequence, or of an image's side. It is a multiple of 4."""
    batch: int = 2
    depth: int = 2


@dataclasses.dataclass(frozen=True)
class Model:
    apply: Callable[[Any, Any, jax.Array | None], jax.Array]
    """Takes the weights, the inputs and the key."""
    weights: Any
    inputs: Any


def _decoder_weights(init: Initialiser, size: Size) -> dict:
    width = size.width
    blocks = [
        {
            "norms": 1 + init.normal(2, width, scale=0.1),
            "qkv": init.weight(width, 3 * width),
            "out": init.weight(width, width),
            "up": init.weight(width, 4 * width),
            "down": init.weight(2 * width, width),
        }
        for _ in range(size.depth + 1)
    ]
    return {"embedding": init.weight(width, _CLASSES).T.copy(), "blocks": layers.stacked(blocks)}


def _gated_mlp(x: jax.Array, block: dict) -> jax.Array:
    gate, up = jnp.split(rms_norm(x, block["norms"][1]) @ block["up"], 2, -1)
    return (jax.nn.silu(gate) * up) @ block["down"]


def decoder(init: Initialiser, size: Size) -> Model:
    """Layers under `scan`, with rotary positions and tied embeddings."""

    def apply(weights, tokens, key):
        positions = jnp.arange(size.length)
        causal = positions[:, None] >= positions

        @jax.checkpoint
        def layer(x, numbered):
            number, block = numbered
            queries, keys, values = layers.heads_of(rms_norm(x, block["norms"][0]) @ block["qkv"])
            mixed = layers.attention(
                layers.rotated(queries, positions), layers.rotated(keys, positions), values, causal
            )
            x = x + mixed @ block["out"]
            return x + dropout(_gated_mlp(x, block), folded(key, number)), None

        x, _ = lax.scan(layer, weights["embedding"][tokens], (jnp.arange(size.depth + 1), weights["blocks"]))
        return rms_norm(x, 1) @ weights["embedding"].T

    return Model(apply, _decoder_weights(init, size), init.integers(_CLASSES, size.batch, size.length))


def decoding(init: Initialiser, size: Size) -> Model:
    """Greedy decoding with a cache, in a loop over the tokens around a loop over the layers."""

    def apply(weights, first, key):
        def step(state, position):
            def layer(x, cached):
                block, cache = cached
                queries, *fresh = layers.heads_of(rms_norm(x, block["norms"][0]) @ block["qkv"])
                cache = lax.dynamic_update_slice_in_dim(cache, jnp.stack(fresh), position, 2)
                written = jnp.arange(size.length) <= position
                x = x + layers.attention(queries, cache[0], cache[1], written) @ block["out"]
                return x + _gated_mlp(x, block), cache

            token, caches = state
            x = dropout(weights["embedding"][token][:, None], folded(key, position))
            x, caches = lax.scan(layer, x, (weights["blocks"], caches))
            logits = rms_norm(x[:, 0], 1) @ weights["embedding"].T
            return (logits.argmax(-1).astype(jnp.int32), caches), logits

        shape = (size.depth + 1, 2, size.batch, size.length, layers.HEADS, size.width // layers.HEADS)
        empty = jnp.zeros(shape, weights["embedding"].dtype)
        return lax.scan(jax.checkpoint(step), (first, empty), jnp.arange(size.length))[1]

    return Model(apply, _decoder_weights(init, size), init.integers(_CLASSES, size.batch))


def resnet(init: Initialiser, size: Size) -> Model:
    """With batch normalisation and max pooling."""
    width = size.width // 2

    def normalised(x, affine):
        return layers.standardised(x, (0, 1, 2)) * affine[0] + affine[1]

    @jax.checkpoint
    def residual(x, block):
        y = jax.nn.relu(normalised(conv(x, block["first"]), block["norm"]))
        return jax.nn.relu(x + conv(y, block["second"]))

    def apply(weights, images, key):
        x = layers.max_pool(jax.nn.relu(normalised(conv(images, weights["stem"]), weights["norm"])))
        for block in weights["blocks"]:
            x = residual(x, block)
        return dropout(x.mean((1, 2)), key) @ weights["head"]

    kernel = (3, 3, width, width)
    blocks = [
        {"first": init.weight(*kernel), "norm": init.affine(width), "second": init.weight(*kernel)}
        for _ in range(size.depth)
    ]
    stem = init.weight(3, 3, 3, width)
    weights = {"stem": stem, "norm": init.affine(width), "blocks": blocks, "head": init.weight(width, _CLASSES)}
    return Model(apply, weights, init.normal(size.batch, size.length, size.length, 3))


def vit(init: Initialiser, size: Size) -> Model:
    """Unrolled layers, with a class token and a padding mask."""
    width = size.width
    side = size.length // _PATCH

    @jax.checkpoint
    def encode(x, block, visible):
        projected = layer_norm(x, block["norms"][0]) @ block["qkv"] + block["bias"]
        x = x + layers.attention(*layers.heads_of(projected), visible) @ block["out"]
        hidden = jax.nn.gelu(layer_norm(x, block["norms"][1]) @ block["up"])
        return x + hidden @ block["down"]

    def apply(weights, inputs, key):
        images, lengths = inputs
        patches = images.reshape(size.batch, side, _PATCH, side, _PATCH, 3).swapaxes(2, 3)
        x = patches.reshape(size.batch, side * side, -1) @ weights["patch"]
        x = dropout(jnp.pad(x, ((0, 0), (1, 0), (0, 0))) + weights["positions"], key)
        visible = jnp.arange(x.shape[1]) <= lengths[:, None, None, None]
        for block in weights["blocks"]:
            x = encode(x, block, visible)
        return layers.standardised(x[:, 0], -1) @ weights["head"]

    blocks = [
        {
            "norms": np.stack([init.affine(width), init.affine(width)]),
            "qkv": init.weight(width, 3 * width),
            "bias": init.normal(3 * width, scale=0.02),
            "out": init.weight(width, width),
            "up": init.weight(width, 2 * width),
            "down": init.weight(2 * width, width),
        }
        for _ in range(size.depth)
    ]
    weights = {
        "patch": init.weight(3 * _PATCH**2, width),
        "positions": init.normal(side * side + 1, width, scale=0.2),
        "blocks": blocks,
        "head": init.weight(width, _CLASSES),
    }
    lengths = side * side - init.integers(side, size.batch)
    return Model(apply, weights, (init.normal(size.batch, size.length, size.length, 3), lengths))


def experts(init: Initialiser, size: Size) -> Model:
    """Each token goes to its top two experts, and is dropped by one that is full."""
    width = size.width
    tokens = size.batch * size.length
    capacity = 5 * tokens // 8

    @jax.checkpoint
    def layer(x, block):
        normed = rms_norm(x, block["norm"])
        affinities = jax.nn.softmax(widened(normed) @ widened(block["router"]))
        gates, chosen = lax.top_k(affinities, 2)
        gates = (gates / gates.sum(-1, keepdims=True)).astype(x.dtype)
        queues = jnp.cumsum(jax.nn.one_hot(chosen.ravel(), _EXPERTS, dtype=jnp.int32), 0)
        slots = jnp.take_along_axis(queues, chosen.reshape(-1, 1), 1).reshape(tokens, 2) - 1
        sent = jnp.zeros((_EXPERTS, capacity, width), x.dtype).at[chosen, slots].add(normed[:, None], mode="drop")
        hidden = jax.nn.gelu(jnp.einsum("ecd,edf->ecf", sent, block["up"]))
        answers = jnp.einsum("ecf,efd->ecd", hidden, block["down"])
        received = answers.at[chosen, slots].get(mode="fill", fill_value=0)
        return x + (received * gates[..., None]).sum(1), None

    def apply(weights, x, key):
        x, _ = lax.scan(layer, dropout(x, key), weights["blocks"])
        return x @ weights["head"]

    blocks = [
        {
            "norm": 1 + init.normal(width, scale=0.1),
            "router": init.weight(width, _EXPERTS),
            "up": np.stack([init.weight(width, 2 * width) for _ in range(_EXPERTS)]),
            "down": np.stack([init.weight(2 * width, width) for _ in range(_EXPERTS)]),
        }
        for _ in range(size.depth)
    ]
    weights = {"blocks": layers.stacked(blocks), "head": init.weight(width, _CLASSES)}
    return Model(apply, weights, init.normal(tokens, width))


def lstm(init: Initialiser, size: Size) -> Model:
    """Over padded sequences, whose state stands still after their end."""
    width = size.width

    def apply(weights, inputs, key):
        @jax.checkpoint
        def step(state, item):
            hidden, cell = state
            x, is_real = item
            gates = jnp.concatenate([x, hidden], -1) @ weights["gates"] + weights["bias"]
            write, forget, candidate, read = jnp.split(gates, 4, -1)
            cell = jax.nn.sigmoid(forget + 1) * cell + jax.nn.sigmoid(write) * jnp.tanh(candidate)
            hidden = jnp.where(is_real, jax.nn.sigmoid(read) * jnp.tanh(cell), hidden)
            return (hidden, cell), hidden

        tokens, lengths = inputs
        x = dropout(weights["embedding"][tokens], key)
        are_real = jnp.arange(size.length)[:, None, None] < lengths[:, None]
        start = jnp.zeros_like(x[0])
        return lax.scan(step, (start, start), (x, are_real))[1] @ weights["head"]

    weights = {
        "embedding": init.normal(_CLASSES, width),
        "gates": init.weight(2 * width, 4 * width),
        "bias": init.normal(4 * width, scale=0.1),
        "head": init.weight(width, _CLASSES),
    }
    lengths = size.length - init.integers(4, size.batch)
    return Model(apply, weights, (init.integers(_CLASSES, size.length, size.batch), lengths))


def unet(init: Initialiser, size: Size) -> Model:
    """One level down and up again, with group normalisation. It labels each pixel."""
    width = size.width // 2

    @jax.checkpoint
    def activated(x, affine):
        groups = layers.standardised(x.reshape(*x.shape[:3], 2, -1), (1, 2, 4))
        return jax.nn.silu(groups.reshape(x.shape) * affine[0] + affine[1])

    def apply(weights, images, key):
        skip = activated(conv(images, weights["stem"]), weights["norms"][0])
        low = dropout(jax.nn.leaky_relu(conv(skip, weights["down"], 2)), key)
        high = lax.conv_transpose(low, weights["up"], (2, 2), "SAME")
        x = activated(conv(jnp.concatenate([high, skip], -1), weights["merge"]), weights["norms"][1])
        return x @ weights["head"]

    weights = {
        "stem": init.weight(3, 3, 3, width),
        "norms": np.stack([init.affine(width), init.affine(width)]),
        "down": init.weight(3, 3, width, 2 * width),
        "up": init.weight(2, 2, 2 * width, width),
        "merge": init.weight(3, 3, 2 * width, width),
        "head": init.weight(width, 5),
    }
    return Model(apply, weights, init.normal(size.batch, size.length, size.length, 3))


ARCHITECTURES = {build.__name__: build for build in (decoder, decoding, resnet, vit, experts, lstm, unet)}
