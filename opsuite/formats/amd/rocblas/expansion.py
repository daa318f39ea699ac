"""The combinations that a rocBLAS test stands for, in the order of `rocblas_gentest.py`, and their number.

A test is split into settled values and pending ones: lists, ranges and maps. Taking one option of a pending
value may settle, add or override others. What is pending alone decides how many combinations follow, so they
can be counted without being made.
"""

import re
import reprlib
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any, NamedTuple

from opsuite.errors import CaseError, InputError

Values = dict[str, Any]

_RANGE = re.compile(r"\s*(-?\d{1,19})\s*\.\.\s*(-?\d{1,19})\s*(?:\.\.\s*(-?\d{1,19})\s*)?")
_MAX_LEVELS = 100
_SPARE_STEPS = 50_000
_STEPS_PER_TEST = 100
"""Counting has a budget, which grows with the file. rocBLAS's own files use a small part of it."""


class Layer(NamedTuple):
    """Values to lay over a test."""

    settled: Values
    pending: Values

    def over(self, pending: Values) -> Values:
        """What is pending once this layer lies over a test."""
        if pending.keys().isdisjoint(self.settled):
            return pending | self.pending
        return {key: value for key, value in pending.items() if key not in self.settled} | self.pending


class Expander:
    """Expands the tests of one document.

    `merged` is its `Dictionary lists to expand` and `kept` its `Lists to not expand`. `settle` checks one value
    of a named argument and gives its canonical form. A `CaseError` spoils one test; any other `InputError` is a limit.
    """

    def __init__(self, merged: Sequence[Any], kept: Container[str], settle: Callable[[str, Any], Any]):
        self._kept = kept
        self._settle = settle
        self._merged: dict[str, str | None] = {}
        """Each key whose mappings are merged into the test; or, with a partner, whose keys are its own values."""
        for entry in merged:
            self._merged |= entry if isinstance(entry, dict) else {str(entry): None}
        self._options: dict[tuple[str, int], tuple[Any, list[Layer]]] = {}
        self._plain: dict[tuple[str, int], bool] = {}
        self._counts: dict[frozenset[tuple[str, int]], int] = {}
        self._steps_left = _SPARE_STEPS

    def layer(self, values: dict[Any, Any]) -> Layer:
        settled: Values = {}
        pending: Values = {}
        for key, value in values.items():
            if not isinstance(key, str):
                raise CaseError(f"the key {key!r:.40} is not a name")
            if isinstance(value, str):
                if ".." in value and (bounds := _RANGE.fullmatch(value)):
                    pending[key] = _range(bounds)
                    self._settle(key, pending[key].start)
                    continue
            elif (isinstance(value, list) and key not in self._kept) or (
                isinstance(value, dict) and key in self._merged
            ):
                pending[key] = value
                continue
            settled[key] = self._settle(key, value)
        return Layer(settled, pending)

    def count(self, defaults: Layer, test: Layer, limit: int) -> int:
        """The number of combinations, or any number over `limit`. An empty list counts as one, for its cost."""
        self._steps_left += _STEPS_PER_TEST
        return self._count(test.over(defaults.pending), limit, 0)

    def expand(self, defaults: Layer, test: Layer) -> Iterator[Values]:
        """Each combination, as a dictionary of its own."""
        stack: list[tuple[Values, Values, Iterator[Layer]]] = [(*defaults, iter([test]))]
        while stack:
            settled, pending, options = stack[-1]
            for option in options:
                values = settled | option.settled
                rest = option.over(pending)
                if not rest:
                    yield values
                    continue
                key = self._next(rest)
                value = rest.pop(key)
                values.pop(key, None)
                stack.append((values, rest, iter(self._options_of(key, value))))
                break
            else:
                stack.pop()

    def _count(self, pending: Values, limit: int, level: int) -> int:
        if not pending:
            return 1
        if level + len(pending) > _MAX_LEVELS:
            raise InputError(f"its lists multiply or nest deeper than the limit of {_MAX_LEVELS} levels")
        state = frozenset((key, self._likeness(key, value)) for key, value in pending.items())
        if state in self._counts:
            return self._counts[state]
        rest = dict(pending)
        key = self._next(rest)
        value = rest.pop(key)
        if isinstance(value, range):
            total = _length(value) * self._count(rest, limit, level + 1)
        else:
            total = 0
            plain = None  # The count after any option that leaves the rest as it is, as most do.
            for option in self._options_of(key, value):
                self._steps_left -= 1
                if option.pending or not rest.keys().isdisjoint(option.settled):
                    total += self._count(option.over(rest), limit, level + 1)
                else:
                    plain = plain or self._count(rest, limit, level + 1)
                    total += plain
                if total > limit:
                    break
            if self._steps_left < 0:
                raise InputError("its lists override each other in too many ways to be counted")
        self._counts[state] = max(total, 1)
        return max(total, 1)

    def _likeness(self, key: str, value: Any) -> int:
        """A number that values share only if they count alike: of plain alternatives only the number matters."""
        if isinstance(value, range):
            return -_length(value)
        if (key, id(value)) not in self._plain:
            options = self._options_of(key, value)
            self._plain[key, id(value)] = key not in self._merged and not any(option.pending for option in options)
        return -len(value) if self._plain[key, id(value)] else id(value)

    def _next(self, pending: Values) -> str:
        if not self._merged.keys().isdisjoint(pending):
            for key, partner in self._merged.items():
                if key in pending and isinstance(pending[key], dict if partner else list | dict):
                    return key
        return min(pending)

    def _options_of(self, key: str, value: Any) -> Iterator[Layer] | list[Layer]:
        if isinstance(value, range):
            return (Layer({key: self._settle(key, number)}, {}) for number in value)
        if (key, id(value)) not in self._options:
            options = [self.layer(values) for values in self._alternatives(key, value)]
            self._options[key, id(value)] = value, options  # Holding the value keeps its id from being reused.
            self._steps_left += 4 * len(options)
        return self._options[key, id(value)][1]

    def _alternatives(self, key: str, value: Any) -> list[dict[Any, Any]]:
        partner = self._merged.get(key)
        if partner and isinstance(value, dict):
            return [{key: name, str(partner): value[name]} for name in sorted(value, key=str)]
        if partner or key not in self._merged:
            return [{key: item} for item in value]
        items = [value] if isinstance(value, dict) else value
        for item in items:
            if not isinstance(item, dict):
                raise CaseError(f"each item of {key} must be a mapping, not {reprlib.repr(item)}")
        return list(items)


def _range(bounds: re.Match[str]) -> range:
    first, last, step = map(int, bounds.groups("1"))
    if not step:
        raise CaseError(f"the range {bounds[0]} has a step of 0")
    return range(first, last + 1, step)


def _length(numbers: range) -> int:
    """`len`, which would overflow on the longest ranges."""
    return max(0, -((numbers.start - numbers.stop) // numbers.step))
