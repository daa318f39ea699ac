"""Lazy lists of named values, and their product, concatenation and zip."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from opsuite.errors import InputError

Row = dict[str, Any]


class Rows:
    """`a * b` is the product, with `b` varying fastest, and `a + b` is one after the other."""

    def __init__(
        self, iterate: Callable[[], Iterable[Row]], count: Callable[[], int], filtered: Callable[[], int] = int
    ):
        self._iterate = iterate
        self._count = functools.cache(count)
        self._filtered = filtered

    def __iter__(self) -> Iterator[Row]:
        return iter(self._iterate())

    def __len__(self) -> int:
        return self._count()

    @property
    def filtered(self) -> int:
        """How many more rows there would be without `where`."""
        return self._filtered()

    def __mul__(self, other: "Rows") -> "Rows":
        return Rows(
            lambda: (_joined(left, right) for left in self for right in other),
            lambda: len(self) * len(other),
            lambda: (len(self) + self.filtered) * (len(other) + other.filtered) - len(self) * len(other),
        )

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(
            lambda: (row for rows in (self, other) for row in rows),
            lambda: len(self) + len(other),
            lambda: self.filtered + other.filtered,
        )

    def zip(self, other: "Rows") -> "Rows":
        """Pairs rows by position, and stops at the shorter side."""
        return Rows(
            lambda: map(_joined, self, other),
            lambda: min(len(self), len(other)),
            lambda: min(len(self) + self.filtered, len(other) + other.filtered) - min(len(self), len(other)),
        )

    def where(self, keep: Callable[..., object]) -> "Rows":
        """The rows for which `keep(**row)` holds. Counting them reads them all."""
        kept: Rows = Rows(
            lambda: (row for row in self if keep(**row)),
            lambda: sum(1 for _ in kept),
            lambda: self.filtered + len(self) - len(kept),
        )
        return kept


def _joined(left: Row, right: Row) -> Row:
    if twice := left.keys() & right.keys():
        raise InputError(f"both sides have a value for {min(twice)!r}")
    return left | right


def table(names: str, rows: Sequence[Sequence[Any]]) -> Rows:
    """Values that go together, such as `table("m n", [(1, 2), (3, 4)])`."""
    keys = names.split()
    for row in rows:
        if len(row) != len(keys):
            raise InputError(f"the row {row!r:.60} must have one value for each of {names!r}")
    return Rows(lambda: (dict(zip(keys, row)) for row in rows), lambda: len(rows))


def values(**columns: Iterable[Any]) -> Rows:
    """The product of named lists, such as `values(dtype=["f32", "bf16"], k=range(1, 9))`."""
    result = table("", [()])
    for name, column in columns.items():
        if isinstance(column, str) or not isinstance(column, Iterable):
            raise InputError(f"{name}={column!r:.60} must be a list of values")
        result *= table(name, [(value,) for value in column])
    return result
