"""Data for inputs that have a role. As in `data.py`, none of this may change what it gives."""

import dataclasses
import itertools
from typing import Literal

import numpy as np

from opsuite.errors import require
from opsuite.oracle.data import Increasing, Recipe, Shuffled, Sorted, data, noise
from opsuite.program.choices import Choices
from opsuite.program.dtypes import DTYPES
from opsuite.program.step import call, dtype_source
from opsuite.program.types import Input, Role

Cuts = Literal["uneven", "even", "on tiles", "beside tiles", "empty groups", "one group", "short", "no rows"]
_TILES = 8, 16, 32, 64, 128, 256, 512


def role_recipe(spec: Input, role: Role, seed: int, top: int) -> Recipe:
    """The plainest data that the role allows. It leaves nothing unspecified, as far as it can."""
    match role.kind:
        case "partition":
            return Partition(seed, 0, 0)
        case "length":
            return Lengths(seed, 1, 0)
        case "scale":
            return Scales(seed, 0, 3 if top > 1 else 2)
        case "mask":
            return Mask(seed, 1, 4)
    kind = {None: Recipe, "sorted": Sorted, "distinct": Shuffled, "increasing": Increasing}[role.order]
    return kind(seed, 0, min(role.extent, DTYPES[spec.type.dtype].greatest + 1))


class _Literal(Recipe):
    """A few integers, which a reproducer spells out."""

    def source(self, spec: Input) -> str:
        flat = call("np.array", self.array(spec).ravel().tolist(), dtype_source(spec.type.dtype))
        return f"{flat}.reshape({spec.type.shape})"


def _near_a_tile(choices: Choices, length: int, offsets: tuple[int, ...]) -> int:
    tile = choices.pick([tile for tile in _TILES if tile <= length] or [2])
    return min(length, tile * choices.integer(1, length // tile) + choices.pick(offsets))


@dataclasses.dataclass(frozen=True)
class Partition(_Literal):
    """The sizes of the groups that a length is cut into."""

    cuts: Cuts = "uneven"
    kind = "partition"

    def check(self, spec: Input) -> None:
        require(spec.role and spec.role.kind == "partition", "the input is no partition")

    def array(self, spec: Input) -> np.ndarray:
        assert spec.role
        type, axis, choices = spec.type, spec.role.axis, Choices.seeded(self.seed, spec.name)
        length, groups = min(spec.role.extent, DTYPES[type.dtype].greatest), type.shape[axis]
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
                ends = [length * (index > chosen) for index in inner]
            case "short" | "no rows":
                length = choices.integer(length // 2, length - 1) if self.cuts == "short" else 0
                ends = [choices.integer(0, length) for _ in inner]
        return [*sorted(ends), length]


@dataclasses.dataclass(frozen=True)
class Lengths(_Literal):
    """From `low` to the whole extent. With a `low` of 0 they lie at either end, or at a tile's edge."""

    kind = "lengths"

    def check(self, spec: Input) -> None:
        require(spec.role and spec.role.kind == "length", "the input holds no lengths")

    def array(self, spec: Input) -> np.ndarray:
        assert spec.role
        extent, choices = spec.role.extent, Choices.seeded(self.seed, spec.name)

        def length() -> int:
            if self.low:
                return choices.integer(min(self.low, extent), extent)
            ends = 0, min(1, extent), max(extent - 1, 0), extent
            return choices.pick(ends) if choices.chance(45) else _near_a_tile(choices, extent, (-1, 0, 1))

        lengths = [length() for _ in range(spec.type.size)]
        return np.array(lengths, DTYPES[spec.type.dtype].numpy).reshape(spec.type.shape)


@dataclasses.dataclass(frozen=True)
class Scales(Recipe):
    """Powers of two, with `span` exponents from `low` on. Neighbours along every axis differ."""

    kind = "scales"

    @property
    def quantum(self) -> float:
        return 2.0**self.low

    def array(self, spec: Input) -> np.ndarray:
        seed, shape, steps = self.seed_for(spec), spec.type.shape, max(1, self.span - 1)
        walks = (np.cumsum(1 + noise(np.arange(n), seed + i) % steps) for i, n in enumerate(shape))
        return np.asarray(2.0 ** (sum(np.ix_(*walks)) % self.span + self.low)).astype(DTYPES[spec.type.dtype].numpy)

    def source(self, spec: Input) -> str:
        steps = f"1 + noise(np.arange(n), {self.seed_for(spec)} + i) % {max(1, self.span - 1)}"
        walks = f"np.ix_(*(np.cumsum({steps}) for i, n in enumerate({spec.type.shape})))"
        return f"np.asarray(2.0 ** (sum({walks}) % {self.span} + {self.low})).astype({dtype_source(spec.type.dtype)})"


@dataclasses.dataclass(frozen=True)
class Mask(Recipe):
    """False in `low` of every `span` blocks of the last two axes."""

    block: int = 1
    diagonal: bool = True
    """Whether the diagonal stays true, so that each query sees a key."""
    kind = "mask"

    def _blocks(self, spec: Input) -> tuple[object, ...]:
        shape = spec.type.shape
        blocks = (*shape[:-2], *(-(-size // self.block) for size in shape[-2:]))
        return self.seed_for(spec), 0, self.span, False, 1, 1, 1, 0, 0, blocks

    def array(self, spec: Input) -> np.ndarray:
        (*arguments, blocks), places = self._blocks(spec), np.ix_(*map(np.arange, spec.type.shape[-2:]))
        kept = data(blocks, int, *arguments)[..., *(place // self.block for place in places)] >= self.low  # type: ignore[arg-type]
        for row, column in itertools.pairwise(places) if self.diagonal else ():
            kept = kept | (np.minimum(row, column.size - 1) == column)
        return np.asarray(kept)

    def source(self, spec: Input) -> str:
        (*arguments, blocks), sizes = self._blocks(spec), spec.type.shape[-2:]
        places = [f"np.arange({size}){'[:, None]' * (len(sizes) - axis > 1)}" for axis, size in enumerate(sizes)]
        index = "".join(f", {place} // {self.block}" for place in places)
        source = f"({call('data', blocks, 'int', *arguments)}[...{index}] >= {self.low})"
        for row, column in itertools.pairwise(places) if self.diagonal else ():
            source = f"({source} | (np.minimum({row}, {sizes[1] - 1}) == {column}))"
        return source
