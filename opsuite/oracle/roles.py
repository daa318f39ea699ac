"""Data for inputs that have a role. As in `data.py`, none of this may change what it gives."""

import dataclasses
import math
from typing import Literal

import numpy as np

from opsuite.errors import require
from opsuite.oracle import arrays
from opsuite.oracle.data import Increasing, Recipe, Shuffled, Sorted
from opsuite.oracle.expression import Call, Expression
from opsuite.oracle.matrices import Matrices, SpectrumOfReal
from opsuite.program.choices import Choices
from opsuite.program.dtypes import DTYPES
from opsuite.program.enclosure import Enclosure
from opsuite.program.types import Input, Role

Cuts = Literal["uneven", "even", "on tiles", "beside tiles", "empty groups", "one group", "short", "no rows"]
_TILES = 8, 16, 32, 64, 128, 256, 512


def role_recipe(spec: Input, role: Role, seed: int, top: int) -> Recipe:
    """The plainest data that the role allows. It leaves nothing unspecified, as far as it can."""
    match role.kind:
        case "partition":
            return Partition(seed)
        case "length":
            return Lengths(seed, 1)
        case "scale":
            return Scales(seed, 0, 3 if top > 1 else 2)
        case "mask":
            return Mask(seed, 1, 4)
        case "matrix":
            return Matrices(seed)
        case "spectrum":
            return SpectrumOfReal(seed, 1, top, signed=True)
    kind = {None: Recipe, "sorted": Sorted, "distinct": Shuffled, "increasing": Increasing}[role.order]
    return kind(seed, 0, min(role.extent, DTYPES[spec.type.dtype].greatest + 1))


def _near_a_tile(choices: Choices, length: int, offsets: tuple[int, ...]) -> int:
    tile = choices.pick([tile for tile in _TILES if tile <= length] or [2])
    return min(length, tile * choices.integer(1, length // tile) + choices.pick(offsets))


@dataclasses.dataclass(frozen=True)
class Partition(Recipe):
    """The sizes of the groups that a length is cut into."""

    cuts: Cuts = "uneven"
    kind = "partition"

    def check(self, spec: Input) -> None:
        require(spec.role and spec.role.kind == "partition", "the input is no partition")

    def expression(self, spec: Input) -> Expression:
        assert spec.role
        type = spec.type
        axis = spec.role.axis
        choices = Choices.seeded(self.seed, spec.name)
        length = min(spec.role.extent, DTYPES[type.dtype].greatest)
        groups = type.shape[axis]
        rows = [np.diff([0, *self._ends(choices, length, groups)]) for _ in range(type.size // max(groups, 1))]
        sizes = np.reshape(rows, (*type.without(axis).shape, groups))
        return np.ascontiguousarray(np.moveaxis(sizes, -1, axis), DTYPES[type.dtype].numpy)

    def _ends(self, choices: Choices, length: int, groups: int) -> list[int]:
        inner = range(1, groups)
        match self.cuts:
            case "uneven":  # No group is empty unless one must be.
                least = int(length >= groups)
                spare = sorted(choices.integer(0, length - least * groups) for _ in inner)
                ends = [end + least * index for end, index in zip(spare, inner)]
            case "even":
                ends = [length * index // groups for index in inner]
            case "on tiles" | "beside tiles":
                ends = [_near_a_tile(choices, length, (0,) if self.cuts == "on tiles" else (-1, 1)) for _ in inner]
            case "empty groups":
                places = [0, length, *(choices.integer(0, length) for _ in range(1 + groups // 4))]
                ends = [choices.pick(places) for _ in inner]
            case "one group":
                chosen = choices.integer(0, groups - 1)
                ends = [length if index > chosen else 0 for index in inner]
            case "short" | "no rows":
                length = choices.integer(length // 2, length - 1) if self.cuts == "short" else 0
                ends = [choices.integer(0, length) for _ in inner]
        return [*sorted(ends), length]


class Lengths(Recipe):
    """From `low` to the whole extent. With a `low` of 0 they lie at either end, or at a tile's edge."""

    kind = "lengths"

    def check(self, spec: Input) -> None:
        require(spec.role and spec.role.kind == "length", "the input holds no lengths")

    def expression(self, spec: Input) -> Expression:
        assert spec.role
        extent = spec.role.extent
        choices = Choices.seeded(self.seed, spec.name)

        def length() -> int:
            if self.low:
                return choices.integer(min(self.low, extent), extent)
            ends = 0, min(1, extent), max(extent - 1, 0), extent
            return choices.pick(ends) if choices.chance(45) else _near_a_tile(choices, extent, (-1, 0, 1))

        lengths = [max(length(), spec.role.least) for _ in range(spec.type.size)]
        return np.array(lengths, DTYPES[spec.type.dtype].numpy).reshape(spec.type.shape)


class Scales(Recipe):
    """Powers of two, with `span` exponents from `low` on. Neighbours along every axis differ."""

    kind = "scales"

    def enclosure(self, spec: Input, array: np.ndarray) -> Enclosure:
        return Enclosure.of(array, spec.type.dtype, 2.0**self.low)

    def expression(self, spec: Input) -> Expression:
        return Call(arrays.make_scales, *self._leading(spec), self.low, self.span)


@dataclasses.dataclass(frozen=True)
class Mask(Recipe):
    """False in `low` of every `span` blocks of the last two axes."""

    block: int = 1
    diagonal: bool = True
    """Whether the diagonal stays true, so that each query sees a key."""
    kind = "mask"

    def expression(self, spec: Input) -> Expression:
        shape = spec.type.shape
        counts = (*shape[:-2], *(math.ceil(size / self.block) for size in shape[-2:]))
        blocks = Call(arrays.data, counts, np.dtype("int64"), self.seed_for(spec), 0, self.span)
        mask = Call(arrays.make_mask, shape, blocks, self.low, self.block, self.diagonal)
        holds_numbers = spec.role and spec.role.kind == "mask" and spec.type.kind != "bool"
        return Call(arrays.make_converted, mask, DTYPES[spec.type.dtype].numpy) if holds_numbers else mask
