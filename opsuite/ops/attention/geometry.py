"""The geometry of `jax.nn.dot_product_attention`."""

import dataclasses
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

from opsuite.errors import at_least, require
from opsuite.ops.base import Geometry, Options
from opsuite.program.edits import LINKED, SIZE
from opsuite.program.graph import Node, Program
from opsuite.program.records import changed
from opsuite.program.types import Input, Role, Shape, Type
from opsuite.steps import attention
from opsuite.steps.attention import Extra, Implementation, StopGradient

DTYPES = "float32", "bfloat16", "float16", "float64"
LOGITS = "BNTS"
"""Batch, head, query and key, in JAX's letters."""
_ROLES = "batch", "head", "query", "key"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Attention(Geometry):
    batch: int = dataclasses.field(default=1, metadata=SIZE)
    queries: int = dataclasses.field(default=1, metadata=SIZE)
    keys: int = dataclasses.field(default=1, metadata=SIZE)
    key_heads: int = dataclasses.field(default=1, metadata=SIZE)
    group: int = 1
    """How many heads of the queries share each head of the keys and values."""
    head_dim: int = dataclasses.field(default=1, metadata=SIZE)
    bias: str | None = dataclasses.field(default=None, metadata=LINKED)
    """Its axes: `BNTS`, with a 1 for each that is broadcast."""
    float32_bias: bool = False
    """Else it has the operands' dtype."""
    mask: str | None = dataclasses.field(default=None, metadata=LINKED)
    """Its axes, as those of the bias."""
    causal: bool = False
    window: tuple[int, ...] = ()
    """`local_window_size`: one number for both sides, or the left and the right."""
    query_lengths: bool = False
    """Whether each sequence has a length of its own. The lengths are data."""
    key_lengths: bool = False
    scale: float | None = None
    residual: bool = False
    unbatched: bool = False
    """The operands have no batch axis."""
    implementation: Implementation | None = None

    op = "attention"

    def __post_init__(self) -> None:
        at_least(0, batch=self.batch, queries=self.queries, window=self.window)
        at_least(1, keys=self.keys, key_heads=self.key_heads, group=self.group, head_dim=self.head_dim)
        require(len(self.window) <= 2, f"window={self.window} must have one number, or the left and the right")
        require(self.batch == 1 or not self.unbatched, f"batch={self.batch} needs a batch axis")
        require(self.scale is None or math.isfinite(self.scale), f"scale={self.scale} must be finite")
        for name, axes in (("bias", self.bias), ("mask", self.mask)):
            fits = axes is None or re.fullmatch("[B1][N1][T1][S1]", axes)
            require(fits, f"{name}={axes!r:.40} must be {LOGITS!r}, with a 1 for each axis that is broadcast")
        if not self.bias:
            object.__setattr__(self, "float32_bias", False)

    @property
    def heads(self) -> int:
        return self.key_heads * self.group

    @property
    def logits_shape(self) -> Shape:
        return self.batch, self.heads, self.queries, self.keys

    @property
    def extras(self) -> tuple[Extra, ...]:
        """The operands after the first three."""
        given: dict[Extra, object] = {"bias": self.bias, "mask": self.mask}
        given |= {"query_seq_lengths": self.query_lengths, "key_value_seq_lengths": self.key_lengths}
        return tuple(name for name, present in given.items() if present)

    def operands(self, options: Options) -> tuple[Input, ...]:
        require(not options.rhs_dtype and not options.result_dtype, "attention has one dtype")
        require(options.dtype in DTYPES, f"attention takes {', '.join(DTYPES)}, and not {options.dtype}")

        def spread(axes: str | None, dtype: str) -> Type:
            return Type(tuple(1 if letter == "1" else n for letter, n in zip(axes or "", self.logits_shape)), dtype)

        query, key = (
            Type((self.batch, length, heads, self.head_dim)[self.unbatched :], options.dtype)
            for length, heads in ((self.queries, self.heads), (self.keys, self.key_heads))
        )
        lengths = Type((self.batch,), "int32")
        extras = {
            "bias": Input("bias", spread(self.bias, "float32" if self.float32_bias else options.dtype), serves="bias"),
            "mask": Input("mask", spread(self.mask, "bool"), role=Role("mask")),
            "query_seq_lengths": Input("q_lengths", lengths, role=Role("length", self.queries, strict=True)),
            "key_value_seq_lengths": Input("k_lengths", lengths, role=Role("length", self.keys, strict=True)),
        }
        first = Input("q", query, serves="query"), Input("k", key, serves="key"), Input("v", key, serves="value")
        return (*first, *(extras[name] for name in self.extras))

    @property
    def step(self) -> attention.Attention:
        return attention.Attention(
            extras=self.extras,
            scale=self.scale,
            causal=self.causal,
            window=self.window,
            residual=self.residual,
            implementation=self.implementation,
        )

    def lower(self, program: Program, operands: Sequence[Node], options: Options) -> Sequence[Node]:
        # Nothing says whether the residual has a derivative.
        result, *residual = program.apply(self.step, *operands).results
        return [result, *(program.apply(StopGradient(), node) for node in residual)]

    def says_little(self, reference: Program) -> bool:
        before, after = self.step.reach
        if 2 * (self.keys + before) < self.queries:  # Most queries see no key.
            return True
        keys_seen = min(self.keys, self.queries + after)
        # A softmax over one key, or of logits that are scaled to zero, is constant.
        is_constant = min(keys_seen, before + after + 1) <= 1 or self.scale == 0
        return reference.differentiated and (is_constant or 8 * keys_seen < self.keys)

    def has_rule(self, transform: str, axes: Mapping[int, int], options: Options) -> bool:
        return self.implementation != "cudnn" or (transform != "jvp" and not any(axes.values()))

    def describe(self) -> str:
        query, key = ("x".join(map(str, spec.type.shape)) for spec in self.operands(Options())[:2])
        named = {"bias": self.bias, "mask": self.mask, "window": ",".join(map(str, self.window)), "scale": self.scale}
        flags = "float32_bias", "causal", "query_lengths", "key_lengths", "residual"
        words = [f"{name}={value}" for name, value in named.items() if value not in (None, "")]
        words += [name for name in flags if getattr(self, name)]
        return " ".join([f"{query} over {key}", *words, *filter(None, [self.implementation])])

    def roles(self) -> tuple[tuple[str, ...], ...]:
        query, key = (("batch", length, "head", "contracting")[self.unbatched :] for length in ("query", "key"))
        return query, key, key, *(_ROLES if name in ("bias", "mask") else _ROLES[:1] for name in self.extras), query

    def simpler(self, unit: int = 1) -> Iterator[Self]:
        for name in ("bias", "mask"):
            axes = getattr(self, name) or ""
            for other in (None, *(f"{axes[:i]}1{axes[i + 1 :]}" for i in range(len(axes)))):
                yield from changed(self, **{name: other})
        yield from super().simpler(unit)

    def further(self) -> Iterator[Self]:
        for name in ("bias", "mask"):
            yield from changed(self, **{name: LOGITS})
        yield from changed(self, window=self.window or (1, 1))
        yield from changed(self, scale=0.5)
        yield from super().further()

    def mirrored(self) -> Self | None:
        return dataclasses.replace(self, keys=max(1, self.queries), group=1)

    def mistakes(self, operands: Sequence[str], options: Options) -> dict[str, str]:
        q, k, v, *extras = operands
        wrong = {
            "head_dim_mismatch": (f"jnp.repeat({q}, 2, -1)", k, v),
            "values_unlike_keys": (q, k, f"jnp.repeat({v}, 2, -3)"),
            "heads_do_not_divide": (q, *(f"jnp.repeat({x}, {self.group + 1}, -2)" for x in (k, v))),
        }
        return {} if self.residual else {name: self.step.call(*first, *extras) for name, first in wrong.items()}
