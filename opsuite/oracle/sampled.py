"""The fills of a large program. An input is a short table that repeats, and only a sample of each result is bounded."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np

from opsuite.cases import limits
from opsuite.cases.case import Case
from opsuite.oracle import arrays
from opsuite.oracle.data import Recipe, Shuffled
from opsuite.oracle.expression import Call, Expression
from opsuite.oracle.fills import Arrays, Fill, Fills, Recipes
from opsuite.oracle.pinned import Pinned
from opsuite.oracle.sample import samples
from opsuite.oracle.tailored import attention_in, equal_queries
from opsuite.program.dice import Dice
from opsuite.program.dtypes import DTYPES
from opsuite.program.evaluation import Evaluation
from opsuite.program.promises import Device
from opsuite.program.sampling import Sampler, TooCostly
from opsuite.program.step import Unsampled
from opsuite.program.types import Input

# In elements of the small program: what a sample should cost, and what the fewest elements may.
_BUDGET = 5 << 20
_MOST = 1 << 25
# Data that does not repeat by itself is made whole up to this size.
_WHOLE = 1 << 22
_UNREAD = ((0, 1),)
EQUAL_QUERIES = "equal queries"


def _table_of(recipe: Recipe, spec: Input) -> tuple[Recipe, Input]:
    """What makes an input's table. Plain numbers repeat anyway, so for them the data is what it always was."""
    repeats = type(recipe) is Recipe and not recipe.poisoned
    if spec.constant or spec.type.size <= (arrays.REPEAT if repeats else _WHOLE):
        return recipe, spec
    if recipe.poisoned and spec.live != _UNREAD:  # The gaps of a buffer have another period than its data.
        recipe = dataclasses.replace(recipe, poisoned=False)
    if isinstance(recipe, Shuffled) and recipe.span > arrays.REPEAT:
        low = recipe.low if recipe.low >= 0 else recipe.low * arrays.REPEAT // recipe.span
        recipe = dataclasses.replace(recipe, low=low, span=arrays.REPEAT)
    return recipe, dataclasses.replace(spec, type=spec.type.with_shape((arrays.REPEAT,)))


class SampledFill(Fill):
    """Its arrays are the tables, and its results those of the sample."""

    def expression(self, spec: Input) -> Expression:
        recipe, table = _table_of(self.recipes[spec.name], spec)
        if table is spec or (type(recipe) is Recipe and not recipe.poisoned):
            return recipe.expression(spec)
        return Call(arrays.make_resized, recipe.expression(table), spec.type.shape)


class SampledFills(Fills):
    places: Sequence[np.ndarray]
    """The sample of each result."""
    planned = 0
    """How many fills there are likely to be, once the first has been made."""
    _sampler: Sampler
    _sampled_for: Arrays
    _fill_class = SampledFill

    @classmethod
    def chosen(cls, case: Case, device: Device) -> Self:
        """With the largest sample that is cheap. Raises `Unsampled`."""
        program = case.plan.reference
        held = (spec for spec in program.inputs.values() if spec.constant or spec.values)
        if any(spec.type.size > limits.FULL_ELEMENTS for spec in held):
            raise Unsampled("a constant or a given array is too large")
        if not all(node.type.size for node in program.needed()):
            raise Unsampled("it has an empty array")
        fills = cls.of(case, device)
        if not isinstance(fills, cls):
            raise Unsampled("its data does not repeat")
        # A product may spread a NaN further than its terms reach, which a sample would not see.
        fills.nonfinite &= not fills._contractions
        if fills.device.liberties and fills.device.liberties.operand_bits:
            raise Unsampled("a quantising kernel's error depends on all of its data")
        tables = fills._arrays(fills.small(1))
        choices = [list(samples(program, output.type, case.seed)) for output in program.outputs]
        for turn in range(max(map(len, choices))):
            fills.places = [each[min(turn, len(each) - 1)] for each in choices]
            try:
                fills._sample(tables, _BUDGET)
            except TooCostly:
                continue
            return fills
        fills._sample(tables, _MOST)
        return fills

    def at(self, fill: Fill, position: int, places: np.ndarray) -> tuple[Self, Fill]:
        """These fills and that one, for other elements of one result and none of the rest. Raises `TooCostly`."""
        other = copy.copy(self)
        other._seen = [Pinned() for _ in self.places]
        other.places = [places if index == position else places[:0] for index in range(len(self.places))]
        other._sample(fill.arrays, _MOST)
        return other, other._evaluated(fill.name, fill.recipes, fill.arrays)

    def sampler(self, tables: Arrays) -> Sampler:
        if self._sampler.reads_data and tables is not self._sampled_for:
            self._sample(tables, _MOST)
        return self._sampler

    def is_complete(self, position: int) -> bool:
        """Whether the sample says all that there is to say of this result."""
        return self.places[position].size == self.program.outputs[position].type.size and not self._sampler.is_blunt

    def evaluate(
        self, recipes: Recipes, arrays: Arrays, device: Device, transforms: bool = False, dice: Dice | None = None
    ) -> Evaluation:
        sampler = self.sampler(arrays)
        inputs = {}
        for name, array in sampler.arrays(_flat(arrays)).items():
            source = sampler.excerpts[name].name
            inputs[name] = recipes[source].enclosure(self.program.inputs[source], array)
        return Evaluation.of(sampler.program, inputs, device, transforms, dice)

    def to_lower(self, fill: Fill) -> Arrays:
        """Only constants need their values. The others take no memory."""
        shaped = {}
        for name, spec in self.program.inputs.items():
            zero = np.zeros((), DTYPES[spec.type.dtype].numpy)
            shaped[name] = fill.arrays[name] if spec.constant else np.broadcast_to(zero, spec.type.shape)
        return shaped

    def spare(self) -> Iterator[Fill]:
        """A sum of many ones shows a missing term where the rounding of a narrow result would hide a missing float."""
        if self.weak and self._contractions:
            yield from self._judged([self._fill("exact", self.small(1, salt=2))])
        yield from super().spare()

    def _sample(self, tables: Arrays, budget: int) -> None:
        sampler = Sampler(self.program, _flat(tables), budget)
        sampler.finish(self.program.outputs, self.places)
        self._sampler = sampler
        self._sampled_for = tables

    def _as_made(self, recipe: Recipe, spec: Input) -> tuple[Recipe, Input]:
        return _table_of(recipe, spec)

    def _makers(self) -> list[Callable[[], Fill | None]]:
        makers = super()._makers()
        if recipes := equal_queries(self.program, self.seed):
            makers.append(functools.partial(self._fill, EQUAL_QUERIES, self.small(1) | recipes))
        self.planned = len(makers)
        return makers

    def _room(self, walked: int, wanted: int) -> int:
        """Attention needs all of its fills for each key to count in one."""
        return wanted if attention_in(self.program) else super()._room(walked, wanted)


def _flat(tables: Arrays) -> dict[str, np.ndarray]:
    return {name: np.ravel(table) for name, table in tables.items()}
