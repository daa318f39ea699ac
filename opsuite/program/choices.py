"""The source of every decision that a strategy makes.

Under `@given` Hypothesis decides, and shrinks toward the lowest integer, so the plainest option comes
first everywhere. A session decides from its own seed, which then names the same cases under every
version of Hypothesis.
"""

import operator
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


class Choices:
    def __init__(
        self,
        integer: Callable[[int, int], int],
        together: Callable[[Callable[[], Any]], Any] = operator.call,
        shrinkable: Callable[[int], int] = int,
    ):
        """`shrinkable` takes a size that many decisions led to, and gives Hypothesis one that can lower it."""
        self._integer = integer
        self.together = together
        self.shrinkable = shrinkable

    @classmethod
    def seeded(cls, *seed: object) -> "Choices":
        # Of all that `random` offers, only `random()` is promised to stay the same between Pythons.
        uniform = random.Random(repr(seed)).random
        return cls(lambda low, high: low + int(uniform() * (high - low + 1)))

    def integer(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        return self._integer(low, high) if high > low else low

    def several(self, count: int, draw: Callable[[], T]) -> list[T]:
        """Marks each item's decisions as one piece, which lets Hypothesis drop any item as it lowers `count`."""
        return [self.together(draw) for _ in range(count)]

    def chance(self, percent: int) -> bool:
        return percent > 0 and self.integer(0, 99) >= 100 - percent

    def pick(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def weighted(self, weights: Mapping[T, int]) -> T:
        ticket = self.integer(0, sum(weights.values()) - 1)
        for option, weight in weights.items():
            ticket -= weight
            if ticket < 0:
                return option
        raise ValueError("there is nothing to choose from")

    def shuffled(self, items: Sequence[T]) -> tuple[T, ...]:
        left = list(items)
        return tuple(left.pop(self.integer(0, len(left) - 1)) for _ in items)
