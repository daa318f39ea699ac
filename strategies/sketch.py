"""What the operators' strategies share: sizes, switches and dtypes, drawn at the scale and rate that one case has."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from opsuite.cases.case import Case
from opsuite.cases.domain import Domain
from opsuite.errors import CaseError
from opsuite.ops.base import Geometry, Options
from opsuite.program.choices import Choices
from opsuite.program.dtypes import DTYPES, family
from opsuite.strategies.bounds import Bounds

T = TypeVar("T")

_TILES = {8: 6, 16: 6, 32: 6, 64: 5, 128: 5, 256: 3, 512: 2, 1024: 2}
_LONG = 32769, 4097, 32768, 65537, 40000, 8193, 16385
_DTYPE_WEIGHTS = {"float32": 44, "int32": 10, "bfloat16": 22, "float16": 16, "float64": 9, "complex64": 10}
_DTYPE_WEIGHTS |= {"complex128": 3, "int8": 14, "int16": 3, "int64": 4, "uint8": 6, "uint32": 3, "bool": 5}
_DTYPE_WEIGHTS |= {"uint16": 2, "uint64": 2, "float8_e4m3fn": 5, "float8_e5m2": 4, "int4": 3, "uint4": 2}
# The share of the element and work bounds that each scale may use, as a divisor.
_BUDGET_DIVISORS = {"tiny": 100, "tiles": 40, "wide": 8, "long": 4, "huge": 1}


class Sketch:
    """The decisions that hold for a whole case.

    Features are switched on by case, at a rate that is itself drawn, so that plain cases and cases where
    many corners meet are both common.
    """

    def __init__(self, choices: Choices, domain: Domain, bounds: Bounds, divisor: int = 1):
        self.choices, self.domain, self.bounds = choices, domain, bounds
        self.scale = choices.weighted({"tiny": 42, "tiles": 42, "wide": 11, "long": 3, "huge": 2})
        self._rate = choices.weighted({15: 3, 35: 4, 60: 3})
        self._divisor = divisor
        self._empty = bounds.min_size == 0 and domain.multiple == 1 and choices.chance(4)
        self._tied = choices.chance(20)
        """Whether sizes recur. Code that mixes up two axes may show it only where they are equally long."""
        self._sizes: list[int] = []

    def switch(self, weight: float = 1) -> bool:
        """Whether to turn a feature on."""
        return self.choices.chance(round(self._rate * weight))

    def size(self) -> int:
        """Mostly tiny, often next to a tile's width."""
        earlier = [size for size in self._sizes if size > 1]
        recurs = self._tied and earlier and self.choices.chance(65)
        size = self.choices.pick(earlier) if recurs else self._size()
        self._sizes.append(self.clamp(size))  # As it was before shrinking, so that equal sizes can shrink apart.
        return self.clamp(self.choices.shrinkable(size))

    def _size(self) -> int:
        choices, multiple = self.choices, self.domain.multiple
        if multiple > 1:
            return self.clamp(multiple * choices.weighted({1: 5, 2: 4, 3: 3, 4: 2, 5: 1, 8: 1}))
        if self._empty and choices.chance(25):
            return 0
        share = {"tiny": 0, "tiles": 45, "long": 5}.get(self.scale, 100)
        if not choices.chance(share):
            size = choices.weighted({1: 4, 2: 5, 3: 5, 4: 3, 5: 2, 6: 1, 7: 1})
        elif choices.chance(75):
            tile = choices.weighted(_TILES) * (4 if self.scale == "huge" else 1)
            size = max(tile + choices.weighted({0: 4, 1: 4, -1: 2}), 8 if self.scale == "wide" else 1)
        else:
            size = choices.integer(8, choices.pick((24, 50, 200)))
        return self.clamp(size * self._divisor if size < 8 else size)

    def clamp(self, size: int) -> int:
        multiple = self.domain.multiple
        size = max(self.bounds.min_size, min(size, self.bounds.max_size))
        rounded = size - size % multiple
        return rounded if rounded >= max(self.bounds.min_size, multiple > 1) else rounded + multiple

    def rank(self, weights: Mapping[int, int], offset: int = 0) -> int:
        """One of `weights`, such that an operand with `offset` more axes has a rank that is allowed."""
        ranks = self.domain.ranks
        allowed = {
            n: w
            for n, w in weights.items()
            if n + offset <= self.bounds.max_rank and (ranks is None or n + offset in ranks)
        }
        if not allowed:
            raise CaseError("no rank is allowed")
        return self.choices.weighted(allowed)

    def dtype(self, among: Sequence[str] | None = None, stored: bool = False) -> str:
        """With `stored` it may be a type that backends do not compute in."""
        names = [name for name in DTYPES if (among is None or name in among) and (stored or DTYPES[name].computes)]
        return self.dtype_from({name: _DTYPE_WEIGHTS.get(name, 1) for name in names})

    def dtype_from(self, weights: Mapping[str, int]) -> str:
        allowed = {name: weight for name, weight in weights.items() if name in self.domain.dtypes}
        if not allowed:
            raise CaseError("no dtype is allowed")
        return self.choices.weighted(allowed)

    def typed(self, geometry: Geometry) -> Case:
        """A case with any operand and result types that the geometry takes."""
        dtype, choices = self.dtype(), self.choices
        narrow = DTYPES[dtype].bits < 32
        if dtype in self.domain.results and not choices.chance(45 if narrow else 12):
            return Case(geometry, dtype)
        rhs = self._partner(dtype) if choices.chance(35 if narrow else 25) else dtype
        promoted = Options(dtype, rhs)
        usable = rhs != dtype and promoted.product_dtype in self.domain.results and _takes(geometry, promoted)
        if usable and choices.chance(30):
            return Case(geometry, dtype, rhs_dtype=rhs)
        for rhs_dtype in dict.fromkeys([rhs if rhs != dtype else None, None]):
            results = {
                name: _DTYPE_WEIGHTS.get(name, 1)
                * (4 if DTYPES[name].inexact == DTYPES[dtype].inexact else 1)
                * (2 if DTYPES[name].bits == 32 else 1)
                for name in DTYPES
                if name in self.domain.results
                and DTYPES[name].computes
                and _takes(geometry, Options(dtype, rhs_dtype, name))
            }
            if results:
                return Case(geometry, dtype, choices.weighted(results), rhs_dtype)
        return Case(geometry, dtype)

    def _partner(self, dtype: str) -> str:
        """Hardware multiplies two fp8 types as they are, and signed bytes by unsigned ones."""
        alike = [name for name in DTYPES if DTYPES[name].bits == DTYPES[dtype].bits and family(name) == family(dtype)]
        return self.dtype(alike if alike[1:] and self.choices.chance(50) else None)

    def affordable(self, elements: int, work: int) -> bool:
        # A domain with large multiples has no small cases to be thrifty with.
        divisor = 1 if self.domain.multiple > 8 else _BUDGET_DIVISORS[self.scale]
        bounds = self.bounds
        return elements <= min(bounds.max_elements, max(bounds.max_elements // divisor, 4096)) and work <= min(
            bounds.max_work, max(bounds.max_work // divisor, 16384)
        )

    def fitted(self, sizes: Sequence[int], build: Callable[[list[int]], T], cost: Callable[[T], tuple[int, int]]) -> T:
        """`build(sizes)`, with sizes cut until `cost`, in elements and work, is affordable."""
        sizes, long = list(sizes), None
        if self.scale == "long" and sizes:
            long = self.choices.integer(0, len(sizes) - 1)
            sizes[long] = self.clamp(self.choices.shrinkable(self.choices.pick(_LONG)))
        # Cut first what is in excess of a tile, so that the corner at the tile's edge survives.
        floors = [8 if self.scale in ("wide", "huge") else 3, 1]
        while not self.affordable(*cost(result := build(sizes))):
            cuttable = [
                i
                for i, size in enumerate(sizes)
                if self._cut(size, floors[0]) < size and (i != long or len(floors) == 1)
            ]
            if not cuttable and len(floors) == 1:
                break
            if not cuttable:
                floors.pop(0)
                continue
            index = max(cuttable, key=lambda i: (i != long, sizes[i] * (1 + (i * 7 + sum(sizes)) % 4)))
            for i in [i for i in cuttable if sizes[i] == sizes[index]] if self._tied else [index]:
                sizes[i] = self._cut(sizes[i], floors[0])
        return result

    def _cut(self, size: int, floor: int) -> int:
        """About half of `size`, as far from a tile's edge as it was."""
        offset = (size + 1) % 8 - 1 if size > 14 and (size + 1) % 8 < 3 else 0
        return self.clamp(min(size, max((size - offset) // 2 + offset, floor)))


def _takes(geometry: Geometry, options: Options) -> bool:
    try:
        geometry.operands(options)
    except CaseError:
        return False
    return True
