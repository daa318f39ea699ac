"""Writes the distinct cases in a Flax ResNet's training step and in an attention block, without running either.

    python examples/model_shapes.py shapes.jsonl
    opsuite run shapes.jsonl

`--full-size` takes ResNet-50 on 224 x 224 images and a BERT-base attention block instead of small models.
"""

import argparse
import collections
import functools
import json
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from opsuite import Case, cases_from


class Bottleneck(nn.Module):
    width: int
    stride: int
    dtype: Any

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        conv = functools.partial(nn.Conv, use_bias=False, dtype=self.dtype)
        norm = functools.partial(nn.BatchNorm, use_running_average=False, dtype=self.dtype)
        y = nn.relu(norm()(conv(self.width, (1, 1))(x)))
        y = nn.relu(norm()(conv(self.width, (3, 3), self.stride)(y)))
        y = norm()(conv(4 * self.width, (1, 1))(y))
        if x.shape != y.shape:
            x = norm()(conv(4 * self.width, (1, 1), self.stride)(x))
        return nn.relu(x + y)


class ResNet(nn.Module):
    blocks: tuple[int, ...]
    width: int
    classes: int
    dtype: Any

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = nn.Conv(self.width, (7, 7), 2, padding=3, use_bias=False, dtype=self.dtype)(x)
        x = nn.relu(nn.BatchNorm(use_running_average=False, dtype=self.dtype)(x))
        x = nn.max_pool(x, (3, 3), (2, 2), "SAME")
        for stage, count in enumerate(self.blocks):
            for block in range(count):
                x = Bottleneck(self.width << stage, 2 if stage and not block else 1, self.dtype)(x)
        return nn.Dense(self.classes, dtype=self.dtype)(x.mean((1, 2)))


def resnet_cases(full_size: bool, batch: int, dtype: str) -> list[Case]:
    model = ResNet((3, 4, 6, 3), 64, 1000, dtype) if full_size else ResNet((1, 1), 4, 10, dtype)
    side = 224 if full_size else 32
    images = jax.ShapeDtypeStruct((batch, side, side, 3), dtype)
    variables = jax.eval_shape(lambda x: model.init(jax.random.key(0), x), images)

    @jax.jit
    def train_step(params: Any, stats: Any, images: jax.Array, labels: jax.Array) -> Any:
        def loss(params: Any) -> Any:
            logits, new_stats = model.apply({"params": params, "batch_stats": stats}, images, mutable="batch_stats")
            return -(nn.log_softmax(logits) * nn.one_hot(labels, model.classes)).sum(-1).mean(), new_stats

        gradients, new_stats = jax.grad(loss, has_aux=True)(params)
        return jax.tree.map(lambda value, gradient: value - 0.1 * gradient, params, gradients), new_stats

    labels = jax.ShapeDtypeStruct((batch,), jnp.int32)
    return cases_from(train_step, variables["params"], variables["batch_stats"], images, labels)


def attention_cases(full_size: bool, batch: int, dtype: str) -> list[Case]:
    heads, length, features = (12, 512, 768) if full_size else (2, 12, 16)
    block = nn.remat(nn.MultiHeadDotProductAttention)(heads, dtype=dtype)
    tokens = jax.ShapeDtypeStruct((batch, length, features), dtype)
    variables = jax.eval_shape(lambda x: block.init(jax.random.key(0), x), tokens)
    return cases_from(jax.value_and_grad(lambda v, x: block.apply(v, x).sum(), (0, 1)), variables, tokens)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, help="the .jsonl file to write")
    parser.add_argument("--full-size", action="store_true", help="ResNet-50 and BERT-base sizes")
    parser.add_argument("--batch", type=int, default=2)
    parser.add_argument("--dtype", default="float32", choices=("float32", "bfloat16", "float16"))
    args = parser.parse_args()

    with args.out.open("w") as out:
        for name, find in (("ResNet training step", resnet_cases), ("attention block", attention_cases)):
            cases = find(args.full_size, args.batch, args.dtype)
            out.writelines(json.dumps(case.to_json()) + "\n" for case in cases)
            counts = collections.Counter(case.op for case in cases)
            print(f"{name}: {', '.join(f'{count} {op}' for op, count in sorted(counts.items()))}")


if __name__ == "__main__":
    main()
