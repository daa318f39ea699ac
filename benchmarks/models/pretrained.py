"""Models with real weights, each read from the `model.safetensors` of a folder."""

import itertools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from benchmarks.models import layers
from benchmarks.models.architectures import Model, Size
from benchmarks.models.layers import Initialiser, conv, dropout, folded

_GPT2_LAYERS = 12
_GPT2_HEADS = 12


def _read(folder: Path) -> dict[str, np.ndarray]:
    from safetensors.numpy import load_file  # Only these models need it.

    return load_file(folder / "model.safetensors")


def gpt2(init: Initialiser, size: Size, folder: Path) -> Model:
    """openai-community/gpt2, on tokens drawn from its commonest."""

    def dense(x, weights, name):
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def norm(x, weights, name):
        return layers.standardised(x, -1) * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def apply(weights, tokens, key):
        x = weights["wte.weight"][tokens] + weights["wpe.weight"][: size.length]
        causal = jnp.tri(size.length, dtype=bool)
        for layer in range(_GPT2_LAYERS):
            projected = dense(norm(x, weights, f"h.{layer}.ln_1"), weights, f"h.{layer}.attn.c_attn")
            mixed = layers.attention(*layers.heads_of(projected, _GPT2_HEADS), causal)
            x = x + dense(mixed, weights, f"h.{layer}.attn.c_proj")
            hidden = jax.nn.gelu(dense(norm(x, weights, f"h.{layer}.ln_2"), weights, f"h.{layer}.mlp.c_fc"))
            x = x + dropout(dense(hidden, weights, f"h.{layer}.mlp.c_proj"), folded(key, layer))
        return norm(x, weights, "ln_f") @ weights["wte.weight"].T

    weights = {name: array for name, array in _read(folder).items() if not name.endswith(".attn.bias")}
    return Model(apply, weights, init.integers(5000, 1, size.length))


def resnet18(init: Initialiser, size: Size, folder: Path) -> Model:
    """timm/resnet18.a1_in1k, on blotchy noise."""

    def layer(x, weights, kernel, norm, stride):
        x = conv(x, weights[f"{kernel}.weight"].transpose(2, 3, 1, 0), stride)
        x = (x - weights[f"{norm}.running_mean"]) * lax.rsqrt(weights[f"{norm}.running_var"] + 1e-5)
        return x * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]

    def apply(weights, images, key):
        x = layers.max_pool(jax.nn.relu(layer(images, weights, "conv1", "bn1", 2)))
        for stage, block in itertools.product((1, 2, 3, 4), (0, 1)):
            name = f"layer{stage}.{block}"
            shrinks = f"{name}.downsample.0.weight" in weights
            y = jax.nn.relu(layer(x, weights, f"{name}.conv1", f"{name}.bn1", 2 if shrinks else 1))
            y = layer(y, weights, f"{name}.conv2", f"{name}.bn2", 1)
            if shrinks:
                x = layer(x, weights, f"{name}.downsample.0", f"{name}.downsample.1", 2)
            x = jax.nn.relu(x + y)
        return dropout(x.mean((1, 2)), key) @ weights["fc.weight"].T + weights["fc.bias"]

    weights = {name: array for name, array in _read(folder).items() if not name.endswith("num_batches_tracked")}
    blotches = init.normal(1, size.length, size.length, 3).repeat(4, 1).repeat(4, 2)
    return Model(apply, weights, blotches + init.normal(*blotches.shape, scale=0.2))


PRETRAINED = {build.__name__: build for build in (gpt2, resnet18)}
