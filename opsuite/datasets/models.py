"""Attention, expert layers, quantised projections and pools in the shapes of real models.

Heads, widths and experts are the models' own. A layer that would pass the size limits is given as one device's share
of it under tensor parallelism. The numbers of tokens and the batches are opsuite's.
"""

import dataclasses

from opsuite.cases.case import Case
from opsuite.cases.context import Context, Transform
from opsuite.datasets.dataset import Dataset
from opsuite.datasets.rows import table, values
from opsuite.ops.attention.geometry import Attention
from opsuite.ops.pool.geometry import Pool
from opsuite.ops.ragged_dot.geometry import RaggedDot
from opsuite.ops.scaled_dot.geometry import ScaledDot
from opsuite.steps.window import Window

_MAXTEXT = "MaxText's model configurations"
# Heads, key heads, head size, and how it hides keys.
_ATTENTION = {
    "bert-base": (12, 12, 64, {"key_lengths": True}),
    "vit-base": (12, 12, 64, {}),
    "whisper-small": (12, 12, 64, {}),
    "gpt2": (12, 12, 64, {"causal": True}),
    "smollm2-135m": (9, 3, 64, {"causal": True}),
    "llama3-8b": (32, 8, 128, {"causal": True}),
    "qwen3-30b-a3b": (32, 4, 128, {"causal": True}),
    "gemma3-4b": (8, 4, 256, {"causal": True, "window": (1023, 0)}),
    "gpt-oss-20b": (64, 8, 64, {"causal": True, "window": (127, 0)}),
}
# Experts, experts for each token, the model's width and an expert's.
_EXPERTS = {
    "deepseek-v2-lite": (64, 6, 2048, 1408),
    "qwen3-30b-a3b": (128, 8, 2048, 768),
    "gpt-oss-20b": (32, 4, 2880, 2880),
    "mixtral-8x7b": (8, 2, 4096, 14336),
}
# The inputs and outputs of a projection.
_PROJECTIONS = {
    "qwen3-30b-a3b/expert-down": (768, 2048),
    "qwen3-30b-a3b/expert-up": (2048, 768),
    "deepseek-v2-lite/expert-down": (1408, 2048),
    "llama3-8b/key": (4096, 1024),
    "gpt-oss-20b/expert": (2880, 2880),
}
# Element, scale and block, as `jax.nn.get_scaled_dot_general_config` has them.
_FORMATS = {
    "mxfp8": ("float8_e4m3fn", "float8_e8m0fnu", 32),
    "mxfp4": ("float4_e2m1fn", "float8_e8m0fnu", 32),
    "nvfp4": ("float4_e2m1fn", "float8_e4m3fn", 16),
}
_POOL_COLUMNS = "reducer sizes channels kernel stride padding"


def _backward(operand: int | None) -> Context:
    return Context(transforms=() if operand is None else (Transform("grad", (operand,)),))


def _attention(model: str, queries: int, keys: int, devices: int, grad: int | None = None) -> Case:
    heads, key_heads, head_dim, hiding = _ATTENTION[model]
    sizes = {"key_heads": key_heads // devices, "group": heads // key_heads, "head_dim": head_dim}
    if queries == 1:  # Decoding reads a cache that is filled up to some length.
        hiding = {"key_lengths": True}
    geometry = Attention(queries=queries, keys=keys, **sizes, **hiding)  # type: ignore[arg-type]
    return Case(geometry, "bfloat16", context=_backward(grad))


def _experts(model: str, tokens: int, devices: int, product: str) -> Case:
    experts, chosen, width, inner = _EXPERTS[model]
    rows = tokens * chosen
    inner = inner // devices
    m, k, n = {"up": (rows, width, inner), "down": (rows, inner, width), "weight-gradient": (width, rows, inner)}[
        product
    ]
    geometry = RaggedDot(lhs_free=(m,), contracting=(k,), rhs_free=(n,), groups=experts)
    if product == "weight-gradient":
        geometry = dataclasses.replace(geometry, mode="contracting", lhs_order=(1, 0))
    return Case(geometry, "bfloat16", "float32")


def _projection(layer: str, tokens: int, format: str) -> Case:
    (k, n) = _PROJECTIONS[layer]
    (dtype, scale, block) = _FORMATS[format]
    scales = {"lhs_scale": scale, "lhs_block": block, "rhs_scale": scale, "rhs_block": block}
    geometry = ScaledDot(lhs_free=(tokens,), contracting=(k,), rhs_free=(n,), rhs_order=(1, 0), **scales)  # type: ignore[arg-type]
    return Case(geometry, dtype, "float32")


def _pool(
    reducer: str, sizes: tuple[int, ...], channels: int, kernel: int, stride: int, padding: int, grad: int | None
) -> Case:
    sliding = (Window(size=size, kernel=kernel, stride=stride, low=padding, high=padding) for size in sizes)
    geometry = Pool(windows=(Window(size=2), *sliding, Window(size=channels)), reducer=reducer)  # type: ignore[arg-type]
    return Case(geometry, "float32", context=_backward(grad))


_LENGTHS = "model queries keys devices"
_SHORT = table(_LENGTHS, [("bert-base", 128, 128, 1), ("vit-base", 197, 197, 1), ("gpt-oss-20b", 256, 256, 8)])
_PRODUCTS = values(product=["up", "down", "weight-gradient"])
_SMALL_POOLS = table(
    _POOL_COLUMNS,
    [
        ("sum", (7, 7), 2048, 7, 1, 0),
        ("sum", (14, 14), 256, 2, 2, 0),
        ("max", (473,), 256, 4, 4, 0),
        ("max", (8, 8, 8), 512, 2, 2, 0),
    ],
)
_LARGE_POOLS = table(
    _POOL_COLUMNS,
    [
        ("max", (112, 112), 64, 3, 2, 1),
        ("max", (150, 150), 64, 3, 2, 1),
        ("max", (160, 256), 24, 2, 2, 0),
        ("max", (8177,), 64, 4, 4, 0),
        ("max", (16, 16, 16), 256, 2, 2, 0),
    ],
)

DATASETS = (
    Dataset(
        "model-attention",
        _attention,
        _SHORT + table(_LENGTHS, [("llama3-8b", 1, 4096, 8)]),
        pre_checkin=_SHORT * values(grad=[0, 1, 2])
        + table(_LENGTHS, [("gpt2", 1024, 1024, 1), ("whisper-small", 448, 1500, 1), ("qwen3-30b-a3b", 1, 4096, 1)]),
        nightly=table(
            _LENGTHS,
            [
                ("whisper-small", 1500, 1500, 1),
                ("smollm2-135m", 2048, 2048, 1),
                ("llama3-8b", 4096, 4096, 8),
                ("gemma3-4b", 4096, 4096, 4),
                ("gpt-oss-20b", 4096, 4096, 8),
            ],
        ),
        origin=f"{_MAXTEXT}, and each smaller model's config.json on Hugging Face",
    ),
    Dataset(
        "model-experts",
        _experts,
        table("model tokens devices", [("mixtral-8x7b", 16, 512)]) * _PRODUCTS,
        nightly=table(
            "model tokens devices",
            [
                ("deepseek-v2-lite", 128, 8),
                ("qwen3-30b-a3b", 64, 8),
                ("gpt-oss-20b", 128, 8),
                ("mixtral-8x7b", 256, 16),
            ],
        )
        * _PRODUCTS,
        origin=_MAXTEXT,
    ),
    Dataset(
        "model-quantised",
        _projection,
        values(layer=list(_PROJECTIONS)[:1], tokens=[1], format=_FORMATS),
        nightly=values(layer=_PROJECTIONS, tokens=[128], format=_FORMATS),
        origin=f"{_MAXTEXT}, in the block-scaled formats of jax.nn",
    ),
    Dataset(
        "model-pools",
        _pool,
        _SMALL_POOLS * values(grad=[None]),
        pre_checkin=_SMALL_POOLS * values(grad=[0]),
        nightly=_LARGE_POOLS * values(grad=[None, 0]),
        origin="oneDNN: benchdnn's pooling layers from frameworks' models",
    ),
)
