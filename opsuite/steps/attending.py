"""Attention in NumPy, from its definition, a band of queries at a time to bound the memory.

The bounds allow what JAX's own program and a flash kernel both do. Logits, softmax and sums are in float32, with any
number of rescalings. Queries or keys may be scaled first, and they, the probabilities and the result may be rounded to
the operands' type.
"""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np

from opsuite.program.dtypes import F32, Format
from opsuite.program.enclosure import FRACTION, Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.promises import Device, Promise, contraction_promise
from opsuite.program.rounding import narrowed
from opsuite.program.types import Type

_BAND_ELEMENTS = 1 << 19
# For cuDNN, JAX turns a mask into a bias of -2**15 in float16, which hides a key only among smaller logits.
_LARGEST_LOGIT = {"float16": 2.0**13}


def promise_for(device: Device, dtype: str, sharded: bool) -> Promise:
    type = Type((), dtype)
    own = contraction_promise(type, [type], device.default_precision or "default", device, None, sharded)
    summed = own.accumulator.meet(F32) if own.result.digits >= F32.digits else F32
    return Promise(own.operands.meet(F32), summed, own.result)


def rounding(at: Site, format: Format) -> float:
    """The relative error of one rounding. Shards round their partial sums too."""
    return 2 * format.roundoff * (3 if at.walk.sharded else 1)


@dataclasses.dataclass(frozen=True)
class Band:
    """Arrays are [batch, head, query, key], for some queries and the keys that any of them sees."""

    queries: slice
    keys: slice
    weights: np.ndarray
    """The softmax. It is 0 for a query past its sequence's length."""
    error: np.ndarray
    log_sum: np.ndarray
    log_sum_error: np.ndarray
    open: np.ndarray
    """Nothing is promised for a query that sees no key."""


@dataclasses.dataclass
class Softmax:
    """Operands are [batch, position, head, channel]. Bias and mask are [batch, head, query, key], or broadcast."""

    at: Site
    query: Enclosure
    key: Enclosure
    scale: float
    reach: tuple[float, float]
    bias: Enclosure | None = None
    mask: Enclosure | None = None
    query_seq_lengths: Enclosure | None = None
    key_value_seq_lengths: Enclosure | None = None

    def __post_init__(self) -> None:
        self.formats = promise_for(self.at.walk.device, self.query.dtype, self.at.walk.sharded)
        self.query = self.held(self.query)
        self.key = self.held(self.key)
        self.bias = self.bias and self.held(self.bias)
        batch, queries, heads, _ = self.query.value.shape
        self.shape = batch, heads, queries, self.key.value.shape[1]

    def held(self, x: Enclosure) -> Enclosure:
        """An operand in the format that it is computed on."""
        surveyor = self.at.surveyor
        surveyor.operand(x, promise_for(surveyor.device, self.query.dtype, self.at.walk.sharded))
        return narrowed(self.at, x, self.formats, roundoffs=2)

    @functools.cached_property
    def _is_judged(self) -> bool:
        """NaN and infinity are promised nowhere, but that a bias of minus infinity hides a key."""
        steering = filter(None, (self.mask, self.query_seq_lengths, self.key_value_seq_lengths))
        usable_bias = not self.bias or bool((self.bias.value < np.inf).all())
        return self.query.finite and self.key.finite and usable_bias and not any(x.doubtful for x in steering)

    @functools.cached_property
    def _scales_alike(self) -> bool:
        """Whether scaling and rounding the operands can only multiply all logits by one factor."""
        return all(not x.doubtful and (np.frexp(x.magnitude)[0] <= 0.5).all() and x.summed is None for x in self._pair)

    @property
    def _exponential_ulps(self) -> int:
        """A kernel may use a faster exponential than JAX's."""
        assumptions = self.at.walk.device.assumptions
        return assumptions.ulps or (16 if assumptions.functions in ("cpu", "gpu") else 256)

    @property
    def _pair(self) -> tuple[Enclosure, Enclosure]:
        return self.query, self.key

    def bands(self) -> Iterator[Band]:
        batch, heads, queries, keys = self.shape
        rows = max(1, _BAND_ELEMENTS // max(1, batch * heads * keys))
        for start in range(0, queries if batch else 0, rows):
            stop = min(queries, start + rows)
            first = int(min(max(0, start - self.reach[0]), keys - 1))
            yield self._band(slice(start, stop), slice(first, int(min(keys, stop + self.reach[1]))))

    def _part(self, array: np.ndarray, queries: slice, keys: slice) -> np.ndarray:
        return np.broadcast_to(array, (*array.shape[:2], *self.shape[2:]))[:, :, queries, keys]

    def _visible(self, queries: slice, keys: slice) -> np.ndarray:
        query, key = np.ogrid[queries, keys]
        visible = (query - self.reach[0] <= key) & (key <= query + self.reach[1])
        if self.mask:
            visible = visible & (self._part(self.mask.value, queries, keys) != 0)
        if self.key_value_seq_lengths:
            visible = visible & (key < self.key_value_seq_lengths.value.reshape(-1, 1, 1, 1))
        return visible

    def _band(self, queries: slice, keys: slice) -> Band:
        def scaled(query: np.ndarray, key: np.ndarray, scale: float) -> np.ndarray:
            return by_groups(query[:, queries].transpose(0, 2, 1, 3) * scale, key[:, keys].transpose(0, 2, 3, 1))

        (q, k) = self._pair
        held = self.formats.operands
        summed = self.formats.accumulator
        visible = self._visible(queries, keys)
        products = scaled(q.value, k.value, self.scale)
        size = scaled(q.magnitude, k.magnitude, abs(self.scale))
        logits = products + np.where(visible, self._part(self.bias.value, queries, keys) if self.bias else 0, -np.inf)
        peak = logits.argmax(-1, keepdims=True)
        top, top_product = (np.take_along_axis(array, peak, -1) for array in (logits, products))

        prescaling = 4 * held.roundoff
        relative = 2 * (q.value.shape[3] + 8) * summed.roundoff
        if self._scales_alike:
            error = size * relative
            error += prescaling * abs(products - top_product)
        else:
            error = size * (relative + prescaling)
        if q.doubtful or k.doubtful:
            error += scaled(q.radius, k.magnitude + k.radius, abs(self.scale))
            error += scaled(q.magnitude, k.radius, abs(self.scale))
        if self.bias:
            error += self._part(self.bias.magnitude, queries, keys) * 16 * F32.roundoff
            error += self._part(self.bias.error, queries, keys) if self.bias.error is not None else 0
        # Each key may bring a rescaling and two additions.
        error += 2 * summed.roundoff * (6 * visible.sum(-1, keepdims=True) + 4 * self._exponential_ulps)

        logits -= np.where(np.isfinite(top), top, 0)
        weights = np.exp(logits)
        most = np.exp(logits + error)
        total = weights.sum(-1, keepdims=True)
        # The sum can fall by no larger a factor than it can rise, by the Cauchy-Schwarz inequality.
        growth = most.sum(-1, keepdims=True) / total
        large = abs(products).max(-1, keepdims=True) > _LARGEST_LOGIT.get(q.dtype, F32.largest)
        unsure = ~np.isfinite(growth) | large | (not self._is_judged)
        live = ~unsure & self._is_inside(queries)
        weights = np.where(live, weights / total, 0)
        log_sum_error = np.log(growth) + prescaling * abs(top_product) + 8 * F32.roundoff * (1 + abs(top))
        return Band(
            queries,
            keys,
            weights,
            np.where(live, most * (growth / total), 0) - weights,
            np.where(live, top + np.log(total), 0)[..., 0],
            np.where(live, log_sum_error, np.inf)[..., 0],
            unsure,
        )

    def _is_inside(self, queries: slice) -> np.ndarray | bool:
        lengths = self.query_seq_lengths
        return not lengths or np.arange(queries.start, queries.stop)[:, None] < lengths.value.reshape(-1, 1, 1, 1)


def by_groups(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Matrix products over [batch, head], where consecutive heads of `a` share one of `b`."""
    batch, heads, rows, columns = a.shape
    stacked = a.reshape(batch, b.shape[1], heads // b.shape[1] * rows, columns)
    return (stacked @ b).reshape(batch, heads, rows, b.shape[3])


def attended(softmax: Softmax, value: Enclosure) -> tuple[Enclosure, Enclosure]:
    """The result as [batch, query, head, channel], and the log of each softmax's sum as [batch, query, head]."""
    at = softmax.at
    formats = softmax.formats
    dtype = value.dtype
    v = softmax.held(value)
    relative = 3 * rounding(at, formats.operands)
    tiny = formats.operands.tiny
    result, error = np.zeros((2, *softmax.query.value.shape))
    log_sum, log_sum_error = np.zeros((2, *result.shape[:3]))
    for band in softmax.bands():

        def mixed(weights: np.ndarray, values: np.ndarray, band: Band = band) -> np.ndarray:
            return by_groups(weights, values[:, band.keys].transpose(0, 2, 1, 3))

        most = band.weights + band.error
        slack = mixed(band.error + relative * most + np.where(band.weights < 2 * tiny, band.weights, 0), v.magnitude)
        slack = slack + mixed(most, v.radius) if v.doubtful else slack
        result[:, band.queries] = mixed(band.weights, v.value).transpose(0, 2, 1, 3)
        error[:, band.queries] = np.where(band.open | (not v.finite), np.inf, slack).transpose(0, 2, 1, 3)
        log_sum[:, band.queries] = band.log_sum.transpose(0, 2, 1)
        log_sum_error[:, band.queries] = band.log_sum_error.transpose(0, 2, 1)
    log_sum_error += 2 * formats.result.roundoff * (abs(log_sum) + log_sum_error)
    return _stored(result, error, dtype, formats.result), _stored(log_sum, log_sum_error, dtype, formats.result)


def _stored(value: np.ndarray, error: np.ndarray, dtype: str, format: Format) -> Enclosure:
    most = abs(value) + error
    flushed = np.where(abs(value) - error < format.tiny, np.minimum(most, format.tiny), 0)
    return Enclosure(value, dtype, FRACTION).widened(np.where(most > format.largest, np.inf, error + flushed))
