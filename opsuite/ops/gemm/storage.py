"""Where the elements of a batch of matrices lie in a flat buffer."""

import dataclasses
from typing import Literal, NamedTuple

from opsuite.errors import at_least

Trans = Literal["N", "T", "C"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Matrix:
    """How one operand is stored, said without its sizes so that it outlives changes to them."""

    trans: Trans = "N"
    """`T` stores the transpose and `C` the conjugate transpose."""
    slack: int = 0
    """How much larger the leading dimension is than it must be."""
    gap: int = 0
    """How much larger the batch stride is than one matrix. Below 0 the matrices overlap or interleave."""
    shared: bool = False
    """A batch stride of 0."""
    step: int = 1
    """The distance between neighbours in a stored column. 0 repeats one value down each column."""

    def __post_init__(self) -> None:
        at_least(0, slack=self.slack, step=self.step)

    def placed(self, count: int, rows: int, columns: int) -> "Storage":
        """The storage of `count` matrices that are `rows` by `columns` after `trans`."""
        if self.trans != "N":
            rows, columns = columns, rows
        ld = rows * max(self.step, 1) + self.slack
        return Storage(count, rows, columns, self.step, ld, 0 if self.shared else max(0, ld * columns + self.gap))


class Storage(NamedTuple):
    """Element (r, c) of stored matrix i lies at i * stride + c * ld + r * step."""

    batch: int
    rows: int
    columns: int
    step: int
    ld: int
    stride: int

    @property
    def span(self) -> int:
        """The length of one matrix with its padding."""
        return self.ld * self.columns

    @property
    def size(self) -> int:
        """The length of the buffer. An empty batch still has one matrix, which must stay as it is."""
        return max(self.batch - 1, 0) * self.stride + max(self.span, self.stride)

    @property
    def axes(self) -> tuple[tuple[int, int], ...]:
        """(count, stride) of batch, column and row."""
        return (self.batch, self.stride), (self.columns, self.ld), (self.rows, self.step)

    @property
    def nested(self) -> bool:
        """Whether each matrix ends before the next begins."""
        return self.batch <= 1 or self.stride >= self.span

    @property
    def distinct(self) -> bool:
        """Whether every element is sure to have a place of its own."""
        if (self.step and self.nested) or 0 in (self.batch, self.rows, self.columns):
            return True
        reach = 0
        for stride, count in sorted((stride, count) for count, stride in self.axes if count > 1):
            if stride <= reach:
                return False
            reach += (count - 1) * stride
        return True
