"""The data that a program is run on. docs/oracle.md says what each fill catches.

Stored cases replay on these fills, so a change to them is a change of `Case.data_version`.
"""

import contextlib
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from opsuite.cases.case import Case
from opsuite.errors import CaseError, require
from opsuite.ops.accuracy.geometry import Sweep
from opsuite.oracle.data import Given, Recipe
from opsuite.oracle.expression import LITERAL_ELEMENTS, Expression, assignments
from opsuite.oracle.matrices import Matrices
from opsuite.oracle.noise import Noise
from opsuite.oracle.pinned import Pinned
from opsuite.oracle.roles import role_recipe
from opsuite.oracle.special import special_fills
from opsuite.oracle.stored import StoredFill, StoredInput, checked_array
from opsuite.oracle.swept import swept_recipes
from opsuite.oracle.tailored import attention_in, nonfinite_fills, tailored_fills
from opsuite.oracle.varied import signed_zero_fills, varied_fills
from opsuite.program.constant import given_array
from opsuite.program.dice import Dice
from opsuite.program.dtypes import DTYPES, DType
from opsuite.program.enclosure import Enclosure, gap
from opsuite.program.evaluation import Endless, Evaluation
from opsuite.program.graph import Program
from opsuite.program.linear import Linear
from opsuite.program.promises import Device
from opsuite.program.step import dtype_source
from opsuite.program.survey import Survey, SurveyDevice, Surveyor
from opsuite.program.types import Input

Recipes = dict[str, Recipe]
Arrays = Mapping[str, np.ndarray]

_EXTREME = (
    "tiny",
    "small",
    "fractions",
    "large",
    "offset",
    "negative offset",
    "far below zero",
    "outliers",
    "unequal scales",
    "zeros",
    "long sum",
)
EXAMPLE = "example"
_DENSE = ("exact", "random", "dense")
_MAX_MASKS = 24
_DEEP = 100
# Thinning keeps the last element whatever the period, so it cannot always help.
_MAX_PERIOD = 1 << 30
# Optional fills stop once the references have done about this much work, a few compiles' worth.
_WORK_BUDGET = 20_000_000
# The special fills may take a tenth of a compile, counted in elements. Any step costs as much as so many of them.
_SPECIAL_BUDGET = 120_000
_STEP_WORK = 1000
# The tailored fills are the ones that tell most, so they get more, and a few run whatever they cost.
_TAILORED_BUDGET = 150_000_000
_ELEMENT_WORK = 30
_LEAST_TAILORED = 3


@dataclasses.dataclass(frozen=True)
class Fill:
    name: str
    recipes: Recipes
    arrays: dict[str, np.ndarray]
    evaluation: Evaluation
    """What its results are judged by."""
    survey: Survey
    """What data is chosen by."""
    noise: Noise

    @property
    def stored(self) -> StoredFill:
        """What `Fills.restored` makes it again from. A user's own values are not in it."""
        inputs = [
            StoredInput(name) if isinstance(recipe, Given) else StoredInput(name, recipe)
            for name, recipe in sorted(self.recipes.items())
        ]
        return StoredFill(self.name, tuple(inputs))

    def source(self, program: Program, values_matter: bool) -> list[str]:
        """The lines of a script that define the inputs."""
        if not values_matter:
            types = {name: spec.type for name, spec in program.inputs.items()}
            return [f"{name} = np.ones({type.shape}, {dtype_source(type.dtype)})" for name, type in types.items()]
        expressions: dict[str, Expression] = {}
        for name, spec in program.inputs.items():
            is_small = spec.type.size <= LITERAL_ELEMENTS
            expressions[name] = self.arrays[name] if is_small else self.expression(spec)
        return assignments(expressions)

    def expression(self, spec: Input) -> Expression:
        return self.recipes[spec.name].expression(spec)

    @property
    def as_drawn(self) -> Arrays:
        """What the recipes give."""
        return self.arrays

    @property
    def planted(self) -> tuple[str, ...]:
        """What was put where a kernel must not use it."""
        return ()

    @property
    def in_range(self) -> bool:
        """Whether these are small integers on which nothing rounds or wraps."""
        return self.name == "exact" and self.survey.load <= 1 and not self.evaluation.wraps

    @property
    def unusual(self) -> tuple[str, ...]:
        """What the steps meet on this data that they do not on most."""
        values = self.evaluation.values
        found = set()
        for node, x in values.items():
            if not x.finite:
                found.add("NaN or infinity")
            if node.step and node is node.results[0] and all(operand in values for operand in node.operands):
                found.update(node.step.unusual(node, [values[operand] for operand in node.operands]))
            for slot, operand in enumerate(node.operands):
                role = node.step and node.step.role(slot, *node.operand_types)
                if role and role.kind == "index" and operand in values:
                    indices = values[operand].numbers
                    if ((indices < 0) | (indices >= role.extent)).any():
                        found.add("an index out of range")
        return tuple(sorted(found))


def small_recipe(spec: Input, seed: int, top: int, splat: int = 1) -> Recipe:
    """Integers from 1 to `top`, with signs; or what the input's role asks for."""
    dtype = DTYPES[spec.type.dtype]
    if spec.role:
        return role_recipe(spec, spec.role, seed, top)
    top = 1 if spec.serves in ("query", "key") else top  # Logits then stay small, and exact once scaled.
    if spec.sign:
        return Recipe(seed, 1, top).with_sign(spec.sign)
    if spec.constant in ("splat", "zero"):
        return Recipe(seed, 0 if spec.constant == "zero" else min(top, dtype.bits, splat), 1)
    return Recipe(seed, 0, 2) if dtype.kind == "bool" else Recipe(seed, 1, top, signed=dtype.kind != "uint")


class Fills:
    """The fills of one program. Constants keep the data of the first, so that one compile serves all.

    `given` has the values of a user's program, which make a fill of their own before the others.
    With `special` there are more of them, and one on which something overflows is kept for its other elements.
    With `nonfinite` there is one with a few NaN, and one with a few infinities.
    """

    _fill_class = Fill

    def __init__(
        self,
        program: Program,
        seed: int,
        device: Device,
        special: bool = False,
        nonfinite: bool = False,
        given: Arrays | None = None,
    ):
        self.program = program
        self.seed = seed
        self.device = device
        self.special = special
        self.nonfinite = nonfinite
        self._partial = False
        self._seen = [Pinned() for _ in program.outputs]
        stored = {name: given_array(spec) for name, spec in program.inputs.items() if spec.values}
        self._given: Recipes = {name: Given(values=array) for name, array in {**stored, **(given or {})}.items()}
        self._fixed = {name: recipe for name, recipe in self._given.items() if program.inputs[name].constant}
        self._example: Recipes = {}
        self._steps = [node for node in program.needed() if node.step]
        self._contractions = [node for node in self._steps if getattr(node.step, "contracts", False)]
        # Only a user's program is so long, or so large.
        self._is_deep = given is not None and (len(self._steps) > _DEEP or program.work > 50 * _WORK_BUDGET)
        self._floats = any(DTYPES[node.type.dtype].inexact for node in program.nodes)
        used = {node.name for node in program.needed()}
        self._thinnable = sorted(
            (
                k
                for k, spec in program.inputs.items()
                if k in used and spec.constant in (None, "data") and not spec.role and k not in self._fixed
            ),
            key=lambda name: (bool(program.inputs[name].constant), -program.inputs[name].type.size),
        )

    @classmethod
    def of(cls, case: Case, device: Device, given: Arrays | None = None) -> "Fills":
        operator = case.geometry.operator
        nonfinite = operator.nonfinite_since is not None and case.data_version >= operator.nonfinite_since
        if isinstance(case.geometry, Sweep):
            return SweepFills(case.geometry, case.plan.reference, device)
        special = operator.special_fills
        given = {} if case.geometry.module else given
        device = dataclasses.replace(device, liberties=case.geometry.liberties(case.plan.reference))
        return cls(case.plan.reference, case.seed, device, special, nonfinite, given)

    def __iter__(self) -> Iterator[Fill]:
        """Those on which a result can be judged."""
        return self._judged(self.every())

    def spare(self) -> Iterator[Fill]:
        """To follow the others if they leave a pass weak: one in which every term of every sum counts."""
        if self.weak and self._floats and not self._is_deep and len(self._fixed) < len(self.program.inputs):
            with contextlib.suppress(Endless):
                yield from self._judged([self._fill("dense", self._full(7, 1, 2))])

    def _judged(self, fills: Iterable[Fill]) -> Iterator[Fill]:
        for fill in filter(self._is_usable, fills):
            if self._is_telling(fill):
                for seen, result in zip(self._seen, fill.evaluation.results):
                    seen.add_bounds(result)
            yield fill

    def note_result(self, fill: Fill, index: int, actual: np.ndarray) -> None:
        """Result `index` of a run that passed, widened."""
        if not self._is_telling(fill):
            return
        seen = self._seen[index]
        exact = fill.evaluation.results[index]
        is_dense = fill.name in _DENSE and all(recipe.period == 1 for recipe in fill.recipes.values())
        terms = self._terms if is_dense else None
        is_near = seen.add_errors(exact, gap(actual, exact.value), terms)
        lacks_terms = is_dense and self._partial and not seen.shows_each_term
        if lacks_terms or not (is_near or seen.is_telling(must_vary=False)):
            written = fill.noise.as_written[index]
            seen.add_errors(exact, gap(actual, written.value) + written.radius, terms)

    def note_residual(self, index: int) -> None:
        """Result `index` satisfied its equations."""
        self._seen[index].by_residual = True

    def _is_telling(self, fill: Fill) -> bool:
        """On extreme data a function is as good as constant or linear, and so says little of a kernel."""
        return not (self.device.liberties and fill.name in _EXTREME)

    @functools.cached_property
    def _terms(self) -> int:
        """Of the longest sum."""
        return max((node.work // max(node.type.size, 1) for node in self._steps), default=1)

    def every(self) -> Iterator[Fill]:
        """All of them, up to the first on which a loop may not end."""
        with contextlib.suppress(Endless):
            for make in itertools.chain(self._all_makers(), [self.on_example]):
                if fill := make():
                    yield fill

    def _all_makers(self) -> Iterator[Callable[[], Fill | None]]:
        if len(self._given) > len(self._fixed):
            yield self.on_given
        if self._is_deep:
            # No data keeps so many steps exact, and each try costs a walk through all of them.
            if len(self._given) == len(self._fixed):
                yield lambda: self._fill("random", self._full(3, 4, 3))
        else:
            yield from self._makers()

    def add_example(self, values: Sequence[np.ndarray]) -> None:
        """A kernel's example arguments. They are the last fill, so a fault that other data shows holds none of them."""
        specs = list(self.program.inputs.values())[: len(values)]
        if all(spec.type.shape == x.shape for spec, x in zip(specs, values)):
            self._example = {x.name: Given(values=v.astype(DTYPES[x.type.dtype].numpy)) for x, v in zip(specs, values)}

    def on_example(self) -> Fill | None:
        fill = self._fill(EXAMPLE, self.small(3) | self._example) if self._example else None
        return fill if fill and self._is_usable(fill) else None

    def to_lower(self, fill: Fill) -> Arrays:
        """The arrays with which the program is defined and lowered."""
        return fill.arrays

    def on_given(self) -> Fill:
        return self._fill("given", self.small(3) | self._given)

    def restored(self, stored: StoredFill) -> Fill:
        """The fill that was stored, whatever the fills are today. Raises `CaseError` if it does not fit the program."""
        inputs = self.program.inputs
        names = sorted(each.name for each in stored.inputs)
        require(names == sorted(inputs), f"the stored data is for the inputs {names!r:.100}, not {sorted(inputs)}")
        recipes = {}
        arrays = {}
        for each in stored.inputs:
            recipe = each.recipe or (self._given | self._example).get(each.name)
            if recipe is None:
                raise CaseError(f"the stored data needs the given values of {each.name}, and there are none")
            recipes[each.name] = recipe
            arrays[each.name] = checked_array(*self._as_made(recipe, inputs[each.name]))
        # Its constants are compiled in, so a spare fill that follows it must have them too.
        self._fixed = {name: recipes[name] for name, spec in inputs.items() if spec.constant}
        try:
            return self._evaluated(stored.name, recipes, arrays)
        except Endless:
            raise CaseError("a loop may not end on the stored data") from None

    def _makers(self) -> list[Callable[[], Fill | None]]:
        first, masks = self._exact()
        inputs = self.program.inputs
        self._fixed = {name: first.recipes[name] for name, spec in inputs.items() if spec.constant}
        self._partial = first.survey.load > 1 and not (self.special or self.device.liberties)
        makers: list[Callable[[], Fill | None]] = [lambda: first]
        if len(self._fixed) == len(inputs) or not any(node.type.size for node in self.program.outputs):
            masks = []
        else:
            if any(spec.live is not None for spec in inputs.values()):
                makers.append(lambda: self._poison(first))
            makers.append(self._precise)
            if self._floats and self._contractions and not attention_in(self.program):
                makers += [self._long_sum, self._random]
        # A kernel's reference may have loops, and any number of steps for each sum.
        walked = first.survey.cost if self.device.liberties else 0
        masks = masks[: max(0, _WORK_BUDGET // (self.program.work + _ELEMENT_WORK // 3 * walked + 1) - len(makers))]
        self._partial |= max((recipe.period for recipe in first.recipes.values()), default=1) > 1 + len(masks)
        rules = list(
            enumerate(special_fills(self.program, first.survey.singular) if self.special and makers[1:] else ())
        )
        # A costly program gets some of them, and its seed says which.
        cost = sum(_STEP_WORK + node.type.size for node in self.program.nodes)
        urgent = [rule for rule in rules if first.survey.singular and rule[1][0] in ("positive", "fractions")]
        others = sorted(
            (rule for rule in rules if rule not in urgent), key=lambda rule: (rule[0] + self.seed) % len(rules)
        )
        kept = sorted([*urgent, *others][: max(2, _SPECIAL_BUDGET // cost)], key=lambda rule: rule[0])
        specials = (functools.partial(self._special, salt, *rule) for salt, rule in kept)
        return [*makers, *masks, *specials, *(self._tailored(first.recipes, walked) if makers[1:] else ())]

    def _tailored(self, exact: Recipes, walked: int) -> list[Callable[[], Fill]]:
        """Where a tailored fill says nothing, an input has the data of the exact fill."""
        program = self.program
        wanted = list(tailored_fills(program, self.seed))
        if self.device.liberties:
            # A kernel's partitions leave no rows over.
            wanted = [fill for fill in wanted if fill[0] not in ("short", "no rows")]
            # Nor does it promise anything of a matrix that is nearly singular.
            wanted = [fill for fill in wanted if not any(isinstance(x, Matrices) for x in fill[1].values())]
            mixed = itertools.zip_longest(varied_fills(program, self.seed), wanted)
            wanted = [fill for pair in mixed for fill in pair if fill]
        kept = wanted[: self._room(walked, len(wanted))]
        self._partial |= len(kept) < len(wanted) and bool(attention_in(program))  # Some key is then in no mean.
        if self.device.liberties:
            kept += signed_zero_fills(program, self.seed)
        if self.nonfinite and not program.differentiated and program.work < _TAILORED_BUDGET:
            kept += nonfinite_fills(program, self.seed, self.small(1, 6))
        return [functools.partial(self._fill, name, exact | recipes) for name, recipes in kept]

    def _room(self, walked: int, wanted: int) -> int:
        """How many of the tailored fills it gets."""
        elements = walked or sum(node.type.size for node in self.program.nodes)
        room = _TAILORED_BUDGET // (1 + self.program.work + _ELEMENT_WORK * elements)
        return min(wanted, max(_LEAST_TAILORED, room))

    def _is_usable(self, fill: Fill) -> bool:
        """Where a derivative meets an overflow or a pole, even the elements around it may be anything."""
        evaluation = fill.evaluation
        if self.device.liberties:  # A mask of the most negative float counts as an overflow on any data.
            return any(np.isfinite(x.radius).any() for x in evaluation.results)
        # The largest e8m0 scale overflows whatever it multiplies, and the others are judged all the same.
        if self.program.differentiated or not (self.special or fill.name == "every value"):
            return not (fill.survey.overflows or (evaluation.singular and self.program.differentiated))
        return True

    @property
    def weak(self) -> bool:
        """After iterating: whether some product never counted, or the data said too little of some result."""
        every_term_counted = not self._partial or all(seen.shows_each_term for seen in self._seen)
        return not every_term_counted or bool(self.loose)

    @property
    def loose(self) -> tuple[int, ...]:
        """After iterating: the results of which the data said too little."""
        varies = self.special and len(self._fixed) < len(self.program.inputs) and not self._is_deep
        return tuple(index for index, seen in enumerate(self._seen) if not seen.is_telling(varies))

    @property
    def may_use_transforms(self) -> bool:
        """Whether a convolution in it may go through FFT or Winograd."""
        floats = (node for node in self._contractions if node.type.inexact)
        return self.device.may_use_transforms and any(getattr(node.step, "may_use_transforms", 0) for node in floats)

    def evaluate(
        self, recipes: Recipes, arrays: Arrays, device: Device, transforms: bool = False, dice: Dice | None = None
    ) -> Evaluation:
        inputs = {name: recipes[name].enclosure(spec, arrays[name]) for name, spec in self.program.inputs.items()}
        return Evaluation.of(self.program, inputs, device, transforms, dice)

    def _fill(self, name: str, recipes: Recipes) -> Fill:
        inputs = self.program.inputs
        recipes = {k: x.with_sign(inputs[k].sign) if inputs[k].sign else x for k, x in recipes.items()} | self._fixed
        return self._evaluated(name, recipes, self._arrays(recipes))

    def _arrays(self, recipes: Recipes) -> dict[str, np.ndarray]:
        made = {name: self._as_made(recipe, self.program.inputs[name]) for name, recipe in recipes.items()}
        return {name: recipe.array(spec) for name, (recipe, spec) in made.items()}

    def _as_made(self, recipe: Recipe, spec: Input) -> tuple[Recipe, Input]:
        """What makes the array that a fill holds for an input."""
        return recipe, spec

    def _evaluated(self, name: str, recipes: Recipes, arrays: dict[str, np.ndarray]) -> Fill:
        evaluation = self.evaluate(recipes, arrays, self.device)

        def walk_again(device: Device) -> Surveyor:
            try:
                return self.evaluate(recipes, arrays, device).surveyor
            except Endless:  # Only tighter bounds let its loop end, so no released case was run on it.
                return evaluation.surveyor

        def simulate(dice: Dice) -> list[Enclosure]:
            return self.evaluate(recipes, arrays, self.device, self.may_use_transforms, dice).results

        survey = Survey(evaluation.surveyor, walk_again)
        return self._fill_class(name, recipes, arrays, evaluation, survey, Noise(evaluation, simulate))

    def _each(self, recipe: Callable[[DType, Input], Recipe], salt: int) -> Recipes:
        """An input with a role keeps to it."""
        small = self.small(3, salt)
        return {k: small[k] if x.role else recipe(DTYPES[x.type.dtype], x) for k, x in self.program.inputs.items()}

    def small(self, top: int, salt: int = 0) -> Recipes:
        seed = self.seed * 8 + salt
        splat = 1 + self.seed % 3
        return {name: small_recipe(spec, seed, top, splat) for name, spec in self.program.inputs.items()}

    def _special(self, salt: int, name: str, rule: Callable[[Input, int], Recipe | None]) -> Fill:
        small = self.small(3 if self._contractions else 7, 5)
        seed = (self.seed + 1) * 1000 + salt
        return self._fill(name, {key: rule(spec, seed) or small[key] for key, spec in self.program.inputs.items()})

    def _exact(self) -> tuple[Fill, list[Callable[[], Fill | None]]]:
        """Small integers that no format has to round, and the further fills that count what it left out."""
        # Without sums there is room for values that tell more elements apart.
        tops = (3, 1) if self._contractions else (7, 3, 1)
        for top in tops:
            fill = self._fill("exact", self.small(top))
            if fill.survey.load <= 1:
                return fill, [lambda: self._fill("exact", self.small(top, salt=1))]  # noqa: B023
        if self.special and not self._contractions:  # Thinning is for long sums.
            return self._fill("exact", self.small(3)), [lambda: self._fill("exact", self.small(1))]
        dense = fill.recipes
        load = fill.survey.load
        for victims in [*([name] for name in self._thinnable[:2]), self._thinnable]:
            period = math.ceil(min(load * 1.3, _MAX_PERIOD))
            for _ in range(3 if len(victims) < len(self._thinnable) else 8):
                fill = self._fill("exact", self._thinned(dense, victims, period, 0))
                if fill.survey.load <= 1:
                    complete = len(victims) == 1 and not self.program.inputs[victims[0]].constant
                    phases = range(1, min(period, _MAX_MASKS) if complete else 1)
                    masks = (self._thinned(dense, victims, period, phase) for phase in phases)
                    return fill, [functools.partial(self._fill, "exact", mask) for mask in masks]
                period = math.ceil(min(period * max(fill.survey.load, 1.5), _MAX_PERIOD))
        return fill, []

    def _thinned(self, recipes: Recipes, victims: list[str], period: int, turn: int) -> Recipes:
        return recipes | {name: recipes[name].thinned(self.program.inputs[name], period, turn) for name in victims}

    def _poison(self, first: Fill) -> Fill:
        inputs = self.program.inputs
        return self._fill(
            "poison",
            {name: dataclasses.replace(r, poisoned=inputs[name].live is not None) for name, r in first.recipes.items()},
        )

    def _full(self, salt: int, shift: int, spread: int) -> Recipes:
        """Floats with every mantissa bit in use, below 2 / 2**shift; integers over their whole range."""

        def recipe(dtype: DType, spec: Input) -> Recipe:
            seed = self.seed * 8 + salt
            if dtype.format:
                room = round(-math.log2(dtype.format.tiny))
                half = 1 << SurveyDevice.of(self.device).format_of(dtype.name).digits - 1
                down = min(shift, room)
                return Recipe(seed, half, half, True, 2.0**-down / half, 1 + min(spread, room - down))
            # A backend may sum integers as such before it converts them, so keep those sums in range.
            bits = min(dtype.bits, 8) if self._floats else dtype.bits
            if bits == 64:
                return Recipe(seed, 1 << 61, 1 << 62, signed=True)
            return Recipe(seed, -(1 << bits - 1) if dtype.kind == "int" else 0, 1 << bits)

        return self._each(recipe, salt)

    def _first_in_range(self, name: str, recipes: Callable[[int], Recipes]) -> Fill | None:
        fills = (self._fill(name, recipes(shift)) for shift in (0, 3, 6))
        return next((fill for fill in fills if not fill.survey.overflows), None)

    def _precise(self) -> Fill | None:
        variable = [name for name in self._thinnable if name not in self._fixed]
        if all(getattr(node.step, "algebra", "") == "move" for node in self._steps if node.operands):
            return self._fill("precise", {k: dataclasses.replace(r, holes=8) for k, r in self._full(2, 0, 12).items()})
        sums = [node.work // max(node.type.size, 1) for node in self._contractions]
        wraps = DTYPES[self.program.output.type.dtype].integer
        period = 1 if wraps else max([1, *sums])
        return self._first_in_range(
            "precise", lambda shift: self._thinned(self._full(2, shift, 1), variable[:1], period, 0)
        )

    def _random(self) -> Fill | None:
        return self._first_in_range("random", lambda shift: self._full(3, shift, 3))

    def _long_sum(self) -> Fill | None:
        """Positive integers, as large as the promised formats sum exactly."""
        floats = [node for node in self._contractions if node.type.inexact]
        held = (
            n.step.promise(n, SurveyDevice.of(self.device), False).operands.digits
            for n in floats
            if isinstance(n.step, Linear)
        )
        top = min([2048, *(2 ** max(digits, 2) for digits in held)])

        def recipe(dtype: DType, spec: Input) -> Recipe:
            most = (
                min(top, 2**dtype.format.digits, int(dtype.format.largest))
                if dtype.format
                else min(top, 2**dtype.bits // 2)
            )
            return Recipe(self.seed * 8 + 4, (most + 1) // 2, max(1, most // 2))

        for _ in range(3):
            fill = self._fill("long sum", self._each(recipe, 4))
            if fill.survey.load <= 1 or top <= 4:
                break
            top = max(4, int(0.95 * top / math.sqrt(fill.survey.load)))
        return fill


class SweepFills(Fills):
    """A sweep says its own arguments."""

    def __init__(self, sweep: Sweep, program: Program, device: Device):
        super().__init__(program, 0, device, special=True)
        self._sweep = sweep

    def _all_makers(self) -> Iterator[Callable[[], Fill | None]]:
        yield lambda: self._fill("sweep", swept_recipes(self._sweep, list(self.program.inputs)))
