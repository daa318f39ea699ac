"""The layers that the architectures share. They compute in the dtype that they are given, float64 included."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

HEADS = 2
_KEPT = np.float32(0.9)  # A Python float would draw other masks in float64.


@dataclasses.dataclass(frozen=True)
class Initialiser:
    rng: np.random.Generator
    gain: float

    def normal(self, *shape: int, scale: float = 1.0) -> np.ndarray:
        return (scale * self.rng.normal(size=shape)).astype(np.float32)

    def weight(self, *shape: int) -> np.ndarray:
        return self.normal(*shape, scale=self.gain / math.sqrt(math.prod(shape[:-1])))

    def affine(self, width: int) -> np.ndarray:
        """The scale and the offset of a normalisation."""
        return np.stack([1 + self.normal(width, scale=0.1), self.normal(width, scale=0.1)])

    def integers(self, limit: int, *shape: int) -> np.ndarray:
        return self.rng.integers(limit, size=shape, dtype=np.int32)


def stacked(layers: list[dict]) -> dict:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *layers)


def widened(x: jax.Array) -> jax.Array:
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def folded(key: jax.Array | None, number: int | jax.Array) -> jax.Array | None:
    return None if key is None else jax.random.fold_in(key, number)


def dropout(x: jax.Array, key: jax.Array | None) -> jax.Array:
    if key is None:
        return x
    kept = jax.random.bernoulli(key, _KEPT, x.shape)
    return jnp.where(kept, x / float(_KEPT), 0)


def standardised(x: jax.Array, axes: int | tuple[int, ...]) -> jax.Array:
    wide = widened(x)
    centred = wide - wide.mean(axes, keepdims=True)
    variance = jnp.square(centred).mean(axes, keepdims=True)
    return (centred * lax.rsqrt(variance + 1e-5)).astype(x.dtype)


def layer_norm(x: jax.Array, affine: jax.Array) -> jax.Array:
    return standardised(x, -1) * affine[0] + affine[1]


def rms_norm(x: jax.Array, scale: jax.Array) -> jax.Array:
    wide = widened(x)
    power = jnp.square(wide).mean(-1, keepdims=True)
    return (wide * lax.rsqrt(power + 1e-6)).astype(x.dtype) * scale


def conv(x: jax.Array, kernel: jax.Array, stride: int = 1) -> jax.Array:
    padding = [(size // 2, size // 2) for size in kernel.shape[:2]]
    return lax.conv_general_dilated(x, kernel, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC"))


def max_pool(x: jax.Array) -> jax.Array:
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), ((0, 0), (1, 1), (1, 1), (0, 0)))


def heads_of(projected: jax.Array, heads: int = HEADS) -> list[jax.Array]:
    """The queries, keys and values."""
    return [part.reshape(*part.shape[:2], heads, -1) for part in jnp.split(projected, 3, -1)]


def rotated(x: jax.Array, positions: jax.Array) -> jax.Array:
    half = x.shape[-1] // 2
    angles = positions[:, None, None].astype(jnp.float32) * (1e4 ** -(np.arange(half) / half)).astype(np.float32)
    cos = jnp.cos(angles).astype(x.dtype)
    sin = jnp.sin(angles).astype(x.dtype)
    first, second = jnp.split(x, 2, -1)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], -1)


def attention(queries: jax.Array, keys: jax.Array, values: jax.Array, visible: jax.Array) -> jax.Array:
    scores = widened(jnp.einsum("bqhd,bkhd->bhqk", queries, keys)) / math.sqrt(keys.shape[-1])
    scores = jnp.where(visible, scores, np.finfo(np.float32).min)
    weights = jax.nn.softmax(scores).astype(values.dtype)
    mixed = jnp.einsum("bhqk,bkhd->bqhd", weights, values)
    return mixed.reshape(*mixed.shape[:2], -1)
