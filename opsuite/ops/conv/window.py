"""One spatial axis of a convolution."""

import dataclasses
import itertools

from opsuite.errors import at_least, require
from opsuite.program.edits import SIZE


@dataclasses.dataclass(frozen=True, kw_only=True)
class Window:
    """A kernel sliding along an input that is dilated first and then padded. Negative padding cuts."""

    size: int = dataclasses.field(default=1, metadata=SIZE)
    kernel: int = dataclasses.field(default=1, metadata=SIZE)
    stride: int = 1
    low: int = 0
    high: int = 0
    input_dilation: int = 1
    kernel_dilation: int = 1

    def __post_init__(self) -> None:
        at_least(0, size=self.size)
        at_least(1, kernel=self.kernel, stride=self.stride)
        at_least(1, input_dilation=self.input_dilation, kernel_dilation=self.kernel_dilation)
        require(self.padded >= 0, f"padding ({self.low}, {self.high}) cuts more than all {self.dilated} inputs")

    @property
    def dilated(self) -> int:
        """The input's length after dilation."""
        return (self.size - 1) * self.input_dilation + 1 if self.size else 0

    @property
    def padded(self) -> int:
        return self.low + self.dilated + self.high

    @property
    def extent(self) -> int:
        """The kernel's length after dilation."""
        return (self.kernel - 1) * self.kernel_dilation + 1

    @property
    def output(self) -> int:
        return max(0, (self.padded - self.extent) // self.stride + 1)

    @property
    def meets_data(self) -> bool:
        """Whether any output reads more than padding and holes."""
        taps = itertools.product(range(self.output), range(self.kernel))
        places = (output * self.stride + tap * self.kernel_dilation - self.low for output, tap in taps)
        return any(0 <= place < self.dilated and place % self.input_dilation == 0 for place in places)

    def padded_as(self, mode: str) -> "Window":
        """The window with the padding that `SAME`, `SAME_LOWER` or `VALID` stands for."""
        outputs = -(-self.size // self.stride)
        total = 0 if mode == "VALID" else max(0, (outputs - 1) * self.stride + self.extent - self.size)
        low = (total + 1) // 2 if mode == "SAME_LOWER" else total // 2
        return dataclasses.replace(self, low=low, high=total - low)
