"""What the vendors' convolution formats share: directions, layouts and transposed convolution."""

from opsuite.cases.context import Neighbour, Transform
from opsuite.errors import InputError
from opsuite.formats.base import BACKWARD_DATA, FORWARD, Note, ReadOptions
from opsuite.formats.rows import LeftOut
from opsuite.ops.conv.geometry import Conv, spatial_letters
from opsuite.program.dtypes import DTYPES
from opsuite.steps.window import Window

NO_BIAS_GRADIENT = Note("simplified", "the bias gradient is not computed")


def gradient(direction: str, dtype: str, options: ReadOptions) -> tuple[Transform, ...]:
    """The transforms that turn a forward case into `direction`."""
    if options.directions and direction not in options.directions:
        raise LeftOut(f"{direction}, which --direction does not name")
    if direction == FORWARD:
        return ()
    if not DTYPES[dtype].inexact:
        raise LeftOut(f"{direction} in {dtype}, which JAX cannot differentiate")
    return (Transform("grad", (0 if direction == BACKWARD_DATA else 1,)),)


def array_layout(name: str, rank: int) -> str:
    """`NCHW` or `NHWC` with `rank` spatial axes."""
    return name.replace("HW", spatial_letters(rank))


def kernel_layout(layout: str) -> str:
    """The kernel's axes in the order of an array's: NHWC gives OHWI."""
    return layout.replace("N", "O").replace("C", "I")


def open_layout(options: ReadOptions) -> str:
    """The layout of an array whose file names none, in a format that counts channels over all groups."""
    if options.layout == "GNHWC":
        raise InputError("--layout GNHWC is for Composable Kernel files only")
    return options.layout or "NCHW"


def per_group(name: str, total: int, groups: int) -> int:
    if total % groups:
        raise InputError(f"{groups} groups do not divide {name}={total}")
    return total // groups


def window_giving(output: int, size: int, kernel: int, stride: int, dilation: int, pad: int) -> Window:
    """The window with low padding `pad` whose last step ends where its padded input does."""
    high = (output - 1) * stride + (kernel - 1) * dilation + 1 - size - pad
    return Window(size=size, kernel=kernel, stride=stride, kernel_dilation=dilation, low=pad, high=high)


def transposed_window(output: int, size: int, kernel: int, stride: int, dilation: int, pad: int) -> Window:
    """One axis of a transposed convolution, as a plain one over a dilated input. See `flips`."""
    low = (kernel - 1) * dilation - pad
    high = output - 1 - (size - 1) * stride + pad
    return Window(size=size, kernel=kernel, input_dilation=stride, kernel_dilation=dilation, low=low, high=high)


def flips(conv: Conv) -> tuple[Neighbour, ...]:
    """Reverses the kernel along each spatial axis, as a transposed convolution does."""
    axes = zip(conv.specs[1][2:], conv.windows)
    return tuple(Neighbour("reverse", on=1, axis=axis) for axis, window in axes if window.kernel > 1)
