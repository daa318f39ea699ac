"""What is wrong with a result: how many elements, where, and in what pattern."""

import dataclasses
import hashlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opsuite.oracle.compare import Comparison
from opsuite.oracle.fills import Fill, Fills
from opsuite.oracle.pattern import NOISE, Look, Pattern, bias_of, pattern_of
from opsuite.oracle.varied import CAUSES
from opsuite.program.dtypes import DTYPES
from opsuite.program.places import coordinates_of

_SHOWN = 5
_GRID = 24
# Fewer wrong elements than this fall into some pattern by chance.
_TELLING = 4
# An error within the worst case is lost precision up to this share of the result.
_STILL_NEAR = 0.5
OTHER_VALUES = "other values"
_LOST = Pattern(Look.LOST_PRECISION)
_ALONG_AXES = Look.TRANSPOSED, Look.REVERSED, Look.SHIFTED, Look.ROWS_SCALED
_OF_RANGE = _LOST, Pattern(Look.SATURATED), Pattern(Look.NAN_LOST)


@dataclasses.dataclass(frozen=True)
class Element:
    index: tuple[int, ...]
    expected: str
    actual: str
    bound: float = 0.0


@dataclasses.dataclass(frozen=True)
class Grid:
    """A small plane through the first wrong element, along the two longest axes. Each row is one string."""

    axes: tuple[int, ...]
    origin: tuple[int, ...]
    expected: tuple[str, ...]
    actual: tuple[str, ...]
    wrong: tuple[str, ...]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Mismatch:
    fill: str = "exact"
    in_range: bool = False
    """Whether small integers, or the size of a kernel's error, rule out rounding and wrapping as its cause."""
    unusual: tuple[str, ...] = ()
    """See `Fill.unusual`."""
    varies: bool = False
    """Whether another call, or another replica, gave other values."""
    result: int = 0
    wrong: int
    total: int
    shape: tuple[int, ...] = ()
    elements: tuple[Element, ...] = ()
    """The first wrong ones."""
    where: str = ""
    pattern: Pattern | None = None
    grid: Grid | None = None
    digest: str = ""
    """Of all the values that came out."""
    right_bits: int | None = None
    """Where a kernel may just be approximate by design: about how many leading bits of the result are right."""
    sampled: bool = False
    """Whether `wrong` and `total` count only the elements of a sample."""
    equation: str = ""
    """Where a residual is too large: its equation, of whose two sides the other fields then speak."""
    excess: float | None = None
    """That residual over its limit, if it has one."""
    spares_example: bool = False
    """Whether the kernel is right on the values of its example arguments."""
    step: int = 0
    """Which of the steps that residuals judge it belongs to."""

    @property
    def summary(self) -> str:
        first = self.elements[0]
        pattern = f", {self.pattern}" if self.pattern else ""
        noun = "sampled elements" if self.sampled else "elements"
        count = f"{self.wrong} of {self.total} {noun} wrong{pattern}"
        if self.equation:
            excess = f" by {self.excess:.3g} times its limit" if self.excess else ""
            count = f'"{self.equation}" fails{excess}{pattern}'
        return f"{count}: {first.actual} at {list(first.index)}, not {first.expected}"

    @property
    def of_range(self) -> bool:
        """Whether it looks like rounding, overflow or a dropped NaN, and took data on which that can occur."""
        return self.pattern in _OF_RANGE and not self.in_range

    @property
    def signature(self) -> str:
        """The part of the pattern that one fault keeps at any size. It is empty where too little is wrong to tell."""
        if self.equation:
            return self.equation
        look = self.pattern.look if self.pattern else None
        if self.of_range or look in (Look.NAN, Look.INFINITE, Look.SIGN_OF_ZERO):
            return str(self.pattern)
        if self.wrong < _TELLING:
            return ""
        if look in (Look.SCALED, Look.CONJUGATED) or (look == Look.ZERO and 2 * self.wrong >= self.total):
            return str(self.pattern)
        return "rearranged" if look in (Look.TRANSPOSED, Look.REVERSED, Look.REORDERED) else OTHER_VALUES


def mismatch_in(
    fills: Fills, fill: Fill, c: Comparison, position: int, blocks: Sequence[tuple[int, int, str]] = ()
) -> Mismatch:
    """Of result `position`, with what is known of the data."""
    enclosure = fill.evaluation.results[position]
    found = mismatch_of(c, enclosure.dtype, blocks)
    found = dataclasses.replace(found, fill=fill.name, in_range=fill.in_range, unusual=fill.unusual, result=position)
    if fill.planted:
        pattern = None if found.pattern == _LOST else found.pattern
        return dataclasses.replace(found, pattern=pattern, in_range=True, unusual=fill.planted)
    if c.is_statistical and 0 < (share := _error_share(c)) < _STILL_NEAR:
        return _slightly_wrong(found, fills, c, share)
    if not fills.device.liberties:
        # A function rounds even on small integers.
        is_rounding = found.pattern == _LOST and bool(c.bound[c.wrong].all())
        return dataclasses.replace(found, in_range=False) if is_rounding else found
    # A kernel rounds on any data, so only the size of its error tells noise from a gross fault.
    with np.errstate(all="ignore"):
        sizes = np.maximum(abs(c.expected), enclosure.magnitude / np.sqrt(np.maximum(enclosure.terms, 1)))
        share = (abs(c.actual - c.expected) / np.maximum(sizes, np.median(sizes[np.isfinite(c.bound)])))[c.wrong].max()
    is_miscounted = fill.in_range and _is_beyond_rounding(c.actual[c.wrong], c.expected[c.wrong])
    if 0 < share < NOISE and DTYPES[enclosure.dtype].inexact and not is_miscounted:
        return _slightly_wrong(found, fills, c, share)
    return dataclasses.replace(
        found, pattern=None if found.pattern == _LOST else found.pattern, in_range=True, unusual=()
    )


def _slightly_wrong(found: Mismatch, fills: Fills, c: Comparison, share: float) -> Mismatch:
    lost = dataclasses.replace(found, pattern=_LOST, in_range=False, unusual=())
    if not (liberties := fills.device.liberties):
        return lost
    if bias := bias_of(c, DTYPES[fills.program.outputs[found.result].type.dtype]):
        return dataclasses.replace(found, pattern=bias, in_range=True, unusual=())
    # A kernel that is approximate by design is so on ordinary data too.
    if liberties.operand_bits or found.fill in CAUSES:
        return lost
    return dataclasses.replace(lost, right_bits=int(-math.log2(share)))


def placed(found: Mismatch, places: np.ndarray, wrong: np.ndarray, shape: tuple[int, ...]) -> Mismatch:
    """A mismatch in a row of sampled elements, as one in the result that has them at `places`."""
    elements = []
    for element in found.elements:
        index = tuple(int(at) for at in coordinates_of(places[element.index], shape))
        elements.append(dataclasses.replace(element, index=index))
    first = int(places[wrong][0])
    last = int(places[wrong][-1])
    where = f"at flat index {first}" if first == last else f"from flat index {first} to {last}"
    # The order of a sample says nothing of axes.
    pattern = None if found.pattern and found.pattern.look in _ALONG_AXES else found.pattern
    return dataclasses.replace(
        found, shape=shape, elements=tuple(elements), where=where, pattern=pattern, grid=None, sampled=True
    )


def _is_beyond_rounding(actual: np.ndarray, expected: np.ndarray) -> bool:
    """Even bfloat16 holds the integers up to 256, and too few bits make a larger one even."""
    if np.iscomplexobj(actual) or (actual != np.round(actual)).any() or (expected != np.round(expected)).any():
        return False
    return bool(((abs(expected) <= 256) | (np.nan_to_num(actual) % 2 == 1)).any())


def _error_share(c: Comparison) -> float:
    """The wrong elements' largest error, over the root mean square of the result or their own size."""
    with np.errstate(all="ignore"):
        sizes = abs(c.expected)
        typical = np.sqrt(np.mean(sizes[np.isfinite(sizes)] ** 2))
        return float((abs(c.actual - c.expected) / np.maximum(sizes, typical))[c.wrong].max())


def mismatch_of(c: Comparison, dtype: str, blocks: Sequence[tuple[int, int, str]] = ()) -> Mismatch:
    """`blocks` lists (axis, how many, noun) for axes that fall into equal parts, such as shards or groups."""
    places = np.argwhere(c.wrong)
    return Mismatch(
        wrong=len(places),
        total=c.wrong.size,
        shape=c.wrong.shape,
        elements=tuple(
            Element(index, number(c.expected[index], dtype), number(c.actual[index], dtype), float(c.bound[index]))
            for index in map(tuple, places[:_SHOWN].tolist())
        ),
        where=_where(c.wrong, places, blocks),
        pattern=pattern_of(c, DTYPES[dtype]),
        grid=_grid(c, tuple(places[0].tolist()), dtype),
        digest=hashlib.sha256(np.ascontiguousarray(c.actual).tobytes()).hexdigest()[:16],
    )


def number(value: Any, dtype: str) -> str:
    """Text, because JSON has no NaN, no complex numbers and no 64-bit integers."""
    value = value.item()
    if isinstance(value, int):
        return str(value % 2**64 if dtype == "uint64" else value)
    return f"{value:.17g}" if dtype in ("float64", "complex128") else f"{value:.9g}"


def _where(wrong: np.ndarray, places: np.ndarray, blocks: Sequence[tuple[int, int, str]]) -> str:
    if wrong.all():
        return "everywhere"
    if len(places) == 1:
        return f"only at {places[0].tolist()}"
    found = []
    for axis, size in enumerate(wrong.shape):
        used = np.unique(places[:, axis])
        if len(used) < size and (words := _span(used, size, [(n, noun) for a, n, noun in blocks if a == axis])):
            found.append(f"{words} of axis {axis}")
    return "in " + " and ".join(found) if found else "scattered"


def _span(used: np.ndarray, size: int, blocks: Sequence[tuple[int, str]]) -> str | None:
    first = int(used[0])
    last = int(used[-1])
    for count, noun in blocks:
        width = math.ceil(size / count)
        if first // width == last // width:
            return f"{noun} {first // width} of {count}"
    for tile in (128, 64, 32, 16, 8, 4):
        if size % tile and first == size // tile * tile > 0:
            return f"the last tile (past a multiple of {tile})"
    if len(used) == last - first + 1:
        if first == 0 or last == size - 1:
            return f"the {'low' if first == 0 else 'high'} border ({len(used)} wide)"
        return f"index {first}" if first == last else f"indices {first} to {last}"
    if first == 0 and last == size - 1 and np.count_nonzero(np.diff(used) > 1) == 1:
        return "both borders"
    return None


def _grid(c: Comparison, first: tuple[int, ...], dtype: str) -> Grid:
    shape = c.wrong.shape
    axes = sorted(sorted(range(len(shape)), key=lambda axis: -shape[axis])[:2])
    origin = [max(0, min(i - _GRID // 2, n - _GRID)) if a in axes else i for a, (i, n) in enumerate(zip(first, shape))]
    window = tuple(slice(start, start + _GRID) if axis in axes else start for axis, start in enumerate(origin))
    expected, actual, wrong = (np.atleast_2d(array[window]) for array in (c.expected, c.actual, c.wrong))
    return Grid(
        tuple(axes),
        tuple(origin),
        tuple(" ".join(number(value, dtype) for value in row) for row in expected),
        tuple(" ".join(number(value, dtype) for value in row) for row in actual),
        tuple("".join("x" if value else "." for value in row) for row in wrong),
    )
