"""The counter-based generators of Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (SC 2011).

Nothing says in which order a backend lays their words out, so only which words it gives is judged.
"""

import dataclasses
import inspect
from collections.abc import Sequence
from typing import Literal

import numpy as np

from opsuite.errors import require
from opsuite.program.edits import DTYPE, SIZE
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Site
from opsuite.program.graph import Node, Program
from opsuite.program.outside import Draft, Operation
from opsuite.program.promises import Device
from opsuite.program.residual import Implicit, Residual
from opsuite.program.step import call, dtype_source
from opsuite.program.types import Shape, Type
from opsuite.steps.moves import Concatenate, reshaped

_STATE = Type((2,), "uint64")


def threefry(key: np.ndarray, counters: np.ndarray) -> list:
    keys = [*key, key[0] ^ key[1] ^ np.uint32(0x1BD11BDA)]
    x = counters[0] + keys[0]
    y = counters[1] + keys[1]
    for group in range(1, 6):
        for bits in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            x = x + y
            y = (y << bits | y >> 32 - bits) ^ x
        x = x + keys[group % 3]
        y = y + keys[(group + 1) % 3] + np.uint32(group)
    return [x, y]


def philox(key: np.ndarray, counters: np.ndarray) -> list:
    words = [each.astype("u8") for each in counters]
    for _ in range(10):
        first = words[0] * 0xD2511F53
        second = words[2] * 0xCD9E8D57
        words = [second >> 32 ^ words[1] ^ key[0], second % 2**32, first >> 32 ^ words[3] ^ key[1], first % 2**32]
        key = key + np.array([0x9E3779B9, 0xBB67AE85], "u4")
    return words


def generated(state: np.ndarray, next_state: np.ndarray, bits: np.ndarray, width: int, is_philox: bool) -> dict:
    """A state is a key and a counter. The upper half of Philox's counter starts as the key."""
    key, start = map(int, state.astype("u8"))
    next_key, end = map(int, next_state.astype("u8"))
    words = bits.ravel().astype(f"u{width // 8}").view("u4")
    blocks = min((end - start) % 2**64, words.size + 4)
    low = np.uint64(start) + np.arange(blocks, dtype="u8")
    high = np.uint64(key) + (low < np.uint64(start))
    counters = np.stack([low % 2**32, low >> 32, high % 2**32, high >> 32]).astype("u4")
    parts = (philox if is_philox else threefry)(np.array([key], "u8").view("u4"), counters)
    stream = np.sort(np.concatenate(parts).astype("u4"))
    words = np.sort(words)
    earlier = np.arange(words.size) - np.searchsorted(words, words)
    is_there = earlier < np.searchsorted(stream, words, "right") - np.searchsorted(stream, words)
    return {
        "the key stays": np.array([next_key == key or end < start]),
        "each word comes once from a counter that the state has passed": is_there,
    }


@dataclasses.dataclass(frozen=True)
class RandomBits(Implicit):
    """The next state of a generator, and words of Threefry or Philox. Words of under 32 bits are not judged."""

    shape: Shape = dataclasses.field(default=(), metadata=SIZE)
    dtype: str = dataclasses.field(default="uint32", metadata=DTYPE)
    algorithm: Literal["default", "three_fry", "philox"] = "default"
    kind = "rng_bit_generator"
    weight = 1

    def infer(self, *operands: Type) -> tuple[Type, ...]:
        require(
            operands == (_STATE,) and self.dtype in ("uint32", "uint64"), "its state or its words are of another type"
        )
        return _STATE, Type(self.shape, self.dtype)

    def enclose(self, at: Site, *operands: Enclosure) -> Sequence[Enclosure]:
        return [Enclosure(np.zeros(x.type.shape, np.int64), x.type.dtype).opened(True) for x in at.node.results]

    @property
    def _options(self) -> tuple[int, bool]:
        return 32 if self.dtype == "uint32" else 64, self.algorithm != "three_fry"

    def residuals(
        self, node: Node, device: Device, operands: Sequence[Enclosure], results: Sequence[np.ndarray]
    ) -> list[Residual]:
        """XLA's default is Philox on a CPU and a GPU. StableHLO lets any other compiler have its own variants."""
        is_known = device.platform in ("cpu", "gpu") or (device.platform == "tpu" and self.algorithm != "default")
        allowed = np.array([0.0 if is_known and not operands[0].doubtful else np.inf])
        found = generated(operands[0].value, results[0], results[1], *self._options)
        return [Residual(name, x[None, :, None], np.ones((1, x.size, 1)), allowed) for name, x in found.items()]

    def residual_source(self, node: Node, equation: str, arrays: Sequence[str]) -> list[str]:
        lines = [inspect.getsource(function).rstrip() for function in (threefry, philox, generated)]
        return [*lines, f"got, want = {call('generated', *arrays, *self._options)}[{equation!r}][None, :, None], 1"]

    def call(self, *operands: str) -> str:
        algorithm = f"lax.RandomAlgorithm.RNG_{self.algorithm.upper()}"
        return call("lax.rng_bit_generator", *operands, self.shape, dtype_source(self.dtype), algorithm)

    @classmethod
    def read(cls, op: Operation, program: Program) -> Sequence[Node]:
        _, bits = op.results
        step = cls(bits.shape, bits.dtype, op.attributes["rng_algorithm"].lower())
        return program.apply(step, *op.operands).results

    @classmethod
    def draw(cls, g: Draft) -> Sequence[Node]:
        """Its results are joined to known values, since a graph keeps no value that is open as a whole."""
        x = g.operand(min_rank=1)
        choices = g.choices
        step = cls(x.type.shape, choices.pick(("uint32", "uint64")), choices.pick(("three_fry", "philox")))
        state = g.like(_STATE)
        next_state, words = g.apply(step, state).results
        joined = g.apply(Concatenate(g.axis(x)), g.like(words.type), words)
        states = g.apply(Concatenate(0), state, next_state)
        if step.dtype != _STATE.dtype:
            return states, joined
        # They are judged only where both reach a result of the graph, which is likelier for one value.
        return [g.apply(Concatenate(0), states, reshaped(g.program, joined, (joined.type.size,)))]
