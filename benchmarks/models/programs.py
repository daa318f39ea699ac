"""A model as a program for opsuite: its forward pass, or one step of its training."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.models.architectures import ARCHITECTURES, Model, Size
from benchmarks.models.layers import Initialiser, widened
from benchmarks.models.pretrained import PRETRAINED

DTYPES = ("float32", "bfloat16")


@dataclasses.dataclass(frozen=True)
class Program:
    function: Callable[..., Any]
    args: tuple


@dataclasses.dataclass(frozen=True)
class Recipe:
    architecture: str
    dtype: str = "float32"
    mode: str = "forward"
    """Or `training`."""
    seed: int = 0
    size: Size = Size()
    gain: float = 1.0
    """Of the weights, beside those that keep the variance of the activations."""
    is_first_step: bool = False
    """Whether the optimiser's moments are still zero."""
    weights: str | None = None
    """The folder of a pretrained model."""

    @property
    def name(self) -> str:
        return f"{self.architecture}/{self.dtype}/{self.mode}"

    def program(self, dtype: str | None = None) -> Program:
        """In a wider `dtype` it has the same values, and so serves as a reference."""
        init = Initialiser(np.random.default_rng(self.seed), self.gain)
        if self.weights:
            model = PRETRAINED[self.architecture](init, self.size, Path(self.weights))
        else:
            model = ARCHITECTURES[self.architecture](init, self.size)
        dtype = dtype or self.dtype
        weights, inputs = _cast(_cast((model.weights, model.inputs), self.dtype), dtype)
        model = Model(model.apply, weights, inputs)
        if self.mode == "forward":
            return Program(lambda weights, inputs: model.apply(weights, inputs, None), (weights, inputs))
        return _training_step(model, init, self.is_first_step)


def recipes(architectures: Iterable[str], only: str) -> list[Recipe]:
    """Each dtype and mode of each architecture, if its name matches."""
    every = itertools.product(("forward", "training"), DTYPES, architectures)
    found = [Recipe(architecture, dtype, mode) for mode, dtype, architecture in every]
    return [recipe for recipe in found if re.search(only, recipe.name)]


def _cast(tree: Any, dtype: str) -> Any:
    return jax.tree.map(lambda x: x.astype(dtype, copy=False) if jnp.issubdtype(x.dtype, jnp.floating) else x, tree)


def _training_step(model: Model, init: Initialiser, is_first: bool) -> Program:
    """AdamW with clipped gradients, and with moments of at least float32."""

    def loss(weights, inputs, labels, key):
        logits = widened(model.apply(weights, inputs, key))
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], -1).mean()

    def step(weights, means, squares, count, inputs, labels, key):
        value, gradients = jax.value_and_grad(loss)(weights, inputs, labels, key)
        gradients = jax.tree.map(widened, gradients)
        norm = jnp.sqrt(sum(jnp.square(gradient).sum() for gradient in jax.tree.leaves(gradients)))
        clipping = jnp.minimum(1, 1 / (norm + 1e-6))
        gradients = jax.tree.map(lambda gradient: gradient * clipping, gradients)
        means = jax.tree.map(lambda mean, gradient: 0.9 * mean + 0.1 * gradient, means, gradients)
        squares = jax.tree.map(lambda square, gradient: 0.99 * square + 0.01 * gradient**2, squares, gradients)
        rate = 1e-3 * jnp.sqrt(1 - 0.99**count) / (1 - 0.9**count)

        def updated(weight, mean, square):
            change = rate * mean / (jnp.sqrt(square) + 1e-8)
            return (widened(weight) * (1 - 1e-4) - change).astype(weight.dtype)

        return value, jax.tree.map(updated, weights, means, squares), means, squares

    *rows, classes = jax.eval_shape(model.apply, model.weights, model.inputs, None).shape
    scale = 0 if is_first else 0.01
    means = jax.tree.map(lambda weight: init.normal(*weight.shape, scale=scale / 4), model.weights)
    squares = jax.tree.map(lambda mean: mean**2 + np.float32(scale**2), means)
    count = np.float32(1 if is_first else 100)
    key = init.integers(1 << 30, 2).astype(np.uint32)
    return Program(step, (model.weights, means, squares, count, model.inputs, init.integers(classes, *rows), key))
