"""Tells the parent how far a large case is, and how long the rest should take."""

import dataclasses
import math
import threading
import time
from collections.abc import Callable

import numpy as np

from opsuite.oracle.screening.base import ResultStream
from opsuite.program.streams import Box, size_of
from opsuite.program.types import Shape
from opsuite.protocol.messages import CHECKING, MAKING_DATA, Stage

_EVERY_SECONDS = 1.0


class Pace:
    def __init__(self, on_stage: Callable[[Stage], None]):
        self._on_stage = on_stage
        self._lock = threading.Lock()
        self._fills_left = 0
        self._fill_began = time.monotonic()
        self._screening_began: float | None = None
        self._told = 0.0
        self._share = 0.0
        """Of the result that is being screened."""

    def begin_fill(self, done: int, total: int) -> None:
        now = time.monotonic()
        left = self._seconds_of_a_fill(now) * (total - done) if done else None
        self._fills_left = total - done - 1
        self._fill_began = now
        self._screening_began = None
        self._on_stage(Stage(MAKING_DATA, doing=f"a large case at fill {done + 1} of {total}", seconds_left=left))

    def screening(self, result: ResultStream) -> ResultStream:
        """The result, which now reports how much of it has been read."""
        self._screening_began = time.monotonic()
        self._told = self._screening_began
        self._share = 0.0
        return _Watched(result, self._note_read)

    def _seconds_of_a_fill(self, now: float) -> float:
        """Without screening, which the later fills seldom need."""
        return (self._screening_began or now) - self._fill_began

    def _note_read(self, share: float) -> None:
        with self._lock:
            now = time.monotonic()
            self._share = min(1.0, self._share + share)
            if now - self._told < _EVERY_SECONDS or not self._screening_began:
                return
            self._told = now
            left = (now - self._screening_began) * (1 / self._share - 1)
            left += self._fills_left * self._seconds_of_a_fill(now)
            self._on_stage(Stage(CHECKING, doing=f"a large result {self._share:.0%} screened", seconds_left=left))


@dataclasses.dataclass(frozen=True)
class _Watched:
    result: ResultStream
    on_read: Callable[[float], None]

    @property
    def shape(self) -> Shape:
        return self.result.shape

    def reshaped(self, shape: Shape) -> ResultStream:
        return _Watched(self.result.reshaped(shape), self.on_read)

    def read(self, box: Box) -> np.ndarray:
        self.on_read(size_of(box) / math.prod(self.shape))
        return self.result.read(box)
