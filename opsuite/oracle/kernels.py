"""The fills of a user's kernel: the usual ones, further lengths and tables, and poison in what it must not use."""

import dataclasses
import functools
import math
import textwrap
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from opsuite.cases.case import Case
from opsuite.ops.kernel.calls import Prepare
from opsuite.ops.kernel.geometry import Kernel
from opsuite.ops.kernel.signature import Unused
from opsuite.oracle.data import Picks
from opsuite.oracle.fills import Arrays, Fill, Fills, Recipes
from opsuite.oracle.pinned import PinnedRows
from opsuite.oracle.roles import Lengths
from opsuite.oracle.stored import StoredFill
from opsuite.oracle.unused import Uses
from opsuite.oracle.varied import far_below_zero_fills
from opsuite.program.dtypes import DTYPES, DType
from opsuite.program.enclosure import Enclosure
from opsuite.program.evaluation import Evaluation
from opsuite.program.graph import Program
from opsuite.program.promises import Device
from opsuite.program.types import Input

_TURNS = 8
_POISONED_TURNS = 3
# The further fills stop at about this much work of the reference, counted in elements.
_BUDGET = 8_000_000


@dataclasses.dataclass(frozen=True)
class Poison:
    fill: str
    """The name of a fill that has it."""
    about: str
    value: Callable[[DType], float | None]
    """None for a type that it is not for."""
    allowed_by: tuple[str, ...]
    """The values of an argument's `unused`."""
    is_finite: bool = False


def _huge(dtype: DType) -> float | None:
    """Its square, and sums of it, are still finite."""
    if dtype.kind == "bool":
        return None
    return dtype.greatest if dtype.bits <= 8 else 2 ** min(14, int(math.log2(dtype.greatest)) // 2 - 1)


POISONS = (
    Poison(
        "NaN padding", "NaN in elements that the reference ignores", lambda x: np.nan if x.has_nan else None, ("nan",)
    ),
    Poison(
        "huge padding", "huge values in elements that the reference ignores", _huge, ("nan", "finite"), is_finite=True
    ),
    Poison("wild padding", "wild indices in entries that the reference ignores", lambda x: x.greatest // 2, ("wild",)),
)


def poison_of(fill: str) -> Poison | None:
    """That of the fill with this name."""
    return next((poison for poison in POISONS if poison.fill == fill), None)


@dataclasses.dataclass(frozen=True)
class KernelFill(Fill):
    """Its `arrays` are what the kernel gets."""

    drawn: Fill
    program: Program
    """Of the drawn arguments."""
    preparation: tuple[str, ...] = ()
    poison: Poison | None = None
    poisoned: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)

    @property
    def as_drawn(self) -> Arrays:
        return self.drawn.arrays

    @property
    def planted(self) -> tuple[str, ...]:
        return (self.poison.about,) if self.poison else ()

    def source(self, program: Program, values_matter: bool) -> list[str]:
        if not values_matter:
            return super().source(program, values_matter)
        lines = [*self.drawn.source(self.program, values_matter), *self.preparation]
        for name, mask in self.poisoned.items():
            edges = np.flatnonzero(np.diff(mask.ravel(), prepend=False, append=False)).reshape(-1, 2)
            places = ", ".join(f"{start}:{stop}" for start, stop in edges)
            line = f"{name}.flat[np.r_[{places}]] = {self.arrays[name][mask][0].item()}".replace("= nan", "= np.nan")
            lines.append("\n    ".join(textwrap.wrap(line, 116)))
        return lines


class KernelFills(Fills):
    def __init__(self, case: Case, device: Device, binding: tuple[str, ...] = ()):
        """`binding` has the lines that a script needs before it can call `prepare`."""
        self._binding = binding
        assert isinstance(kernel := case.geometry, Kernel) and kernel.reference
        self._kernel = kernel
        self._reference = case.plan.reference
        self._prepare = kernel.reference.prepare
        self._is_estimated = kernel.reference.is_estimated
        forward = kernel.reference.primal if kernel.reference.differentiated else kernel.reference.steps
        self._forward = forward.program if forward and not case.kinds else None
        """The reference without a gradient, which says what is padding. None where nothing is poisoned."""
        device = dataclasses.replace(device, liberties=kernel.liberties(self._reference))
        program = self._after(self._prepare, case.dtype) if self._prepare else self._reference
        super().__init__(program, case.seed, device)
        self._seen = [PinnedRows() for _ in program.outputs]

    def _after(self, prepare: Prepare, dtype: str) -> Program:
        program = Program()
        prepared = program.apply(prepare, *map(program.input, self._kernel.arguments(dtype))).results
        cotangents = map(program.input, list(self._reference.inputs.values())[len(prepared) :])
        program.outputs = program.call(self._reference, *prepared, *cotangents)
        program.differentiated = self._reference.differentiated
        return program

    def _all_makers(self) -> Iterator[Callable[[], Fill | None]]:
        """Stored cases replay on the usual fills, so those come first."""
        yield from super()._all_makers()
        roles = {x.role.kind for x in self.program.inputs.values() if x.role and not x.constant} - {"scale"}
        spent = 0
        for turn in range(_TURNS if roles else 1):
            fill = self._fill("other lengths and indices" if roles else "random", self._steered(turn))
            poisoned = [self._poisoned(fill, poison) for poison in POISONS] if turn < _POISONED_TURNS else []
            if roles or any(poisoned):
                yield from (functools.partial(lambda each: each, each) for each in [fill, *poisoned])
            spent += fill.survey.cost
            if spent > _BUDGET and turn:
                break
        # A derived bound lets a kernel round such logits anew for each use, and so says nothing on these.
        if spent <= _BUDGET and self._is_estimated:
            for name, recipes in far_below_zero_fills(self.program, self.seed):
                yield functools.partial(self._fill, name, self._steered(_POISONED_TURNS) | recipes)

    def _is_usable(self, fill: Fill) -> bool:
        """Where the worst case says nothing, simulated rounding may still give a bound."""
        return super()._is_usable(fill) or any(np.isfinite(x.radius).any() for x in fill.noise.as_written)

    def _steered(self, turn: int) -> Recipes:
        """Ordinary data, with lengths that lie anywhere, at their ends and at the edges of tiles, by turns."""
        recipes = self._full(8 + turn, 1, 3)
        for spec in self.program.inputs.values():
            if spec.role and spec.role.kind == "length" and turn % 2:
                least = Picks(values=str(spec.role.least))
                recipes[spec.name] = least if turn == _POISONED_TURNS else Lengths(self.seed * 8 + 8 + turn, 0)
        return recipes

    def restored(self, stored: StoredFill) -> Fill:
        fill = super().restored(stored)
        poison = poison_of(stored.name)
        return poison and self._poisoned(fill, poison) or fill

    def _evaluated(self, name: str, recipes: Recipes, arrays: dict[str, np.ndarray]) -> Fill:
        drawn = super()._evaluated(name, recipes, arrays)
        fill = KernelFill(**vars(drawn), drawn=drawn, program=self.program)
        if not self._prepare:
            return fill
        assert self._kernel.signature
        names = list(self.program.inputs)
        count = len(self._kernel.signature.arguments)
        prepared = self._prepare.arrays([arrays[name] for name in names[:count]])
        handed = dict(zip(self._reference.inputs, [*prepared, *(arrays[name] for name in names[count:])]))
        line = self._kernel.preparation(names[:count], list(handed)[: len(prepared)])
        return dataclasses.replace(fill, arrays=handed, preparation=(*self._binding, line))

    def _poisoned(self, fill: Fill, poison: Poison) -> Fill | None:
        """It has the results and the bounds of `fill`. None where nothing can be poisoned."""
        assert isinstance(fill, KernelFill)
        specs = list(self._reference.inputs.values())[: len(self._kernel.unused)]
        if not self._forward or self._has_empty_group(fill):
            return None
        values = {}
        for spec, unused in zip(specs, self._kernel.unused):
            if (unused or self._unused_by_default(spec)) in poison.allowed_by:
                values[spec.name] = poison.value(DTYPES[spec.type.dtype])
        sought = [values.get(spec.name) is not None for spec in specs]
        is_steered = any(not spec.type.inexact for spec in specs)
        if not any(sought) or (poison.is_finite and not is_steered):
            return None
        uses = Uses(self.device, sought if is_steered else [False] * len(specs), poison.is_finite)
        arguments = list(self._enclosures(fill.arrays).values())[: len(specs)]
        results = fill.evaluation.results
        if self._kernel.gradient:
            results = Evaluation(self.device).run(self._forward, arguments, {})
        masks = uses.unused(self._forward, arguments, results)
        poisoned = {spec.name: mask for spec, mask, wanted in zip(specs, masks, sought) if wanted and mask.any()}
        arrays = dict(fill.arrays)
        for name, mask in poisoned.items():
            arrays[name] = np.array(arrays[name])
            arrays[name][mask] = values[name]
        # Wild indices are for the kernel alone, since a reference may read them and drop what it read.
        if not poisoned or not ("wild" in poison.allowed_by or self._gives_the_same(fill, arrays)):
            return None
        return dataclasses.replace(fill, name=poison.fill, arrays=arrays, poison=poison, poisoned=poisoned)

    def _unused_by_default(self, spec: Input) -> Unused:
        if spec.type.kind != "float":
            return "finite" if spec.serves == "quantised" else "kept"
        # The rows of an embedding that no token names are real data, and a one-hot product may well touch them.
        roles = [x.role for x in self.program.inputs.values() if x.role and x.role.kind != "scale"]
        is_lookup = roles and all(role.kind == "index" and role.order != "distinct" for role in roles)
        return "finite" if is_lookup else "nan"

    def _has_empty_group(self, fill: KernelFill) -> bool:
        """Its weights are real data, which a kernel may multiply by zero."""
        partitions = (x for x in self.program.inputs.values() if x.role and x.role.kind == "partition")
        return not all(fill.as_drawn[spec.name].all() for spec in partitions)

    def _enclosures(self, arrays: Arrays) -> dict[str, Enclosure]:
        return {name: Enclosure.of(arrays[name], spec.type.dtype) for name, spec in self._reference.inputs.items()}

    def _gives_the_same(self, fill: Fill, arrays: Arrays) -> bool:
        others = Evaluation.of(self._reference, self._enclosures(arrays), self.device).results
        pairs = zip(fill.evaluation.results, others)
        return all((np.isclose(b.value, a.value, 1e-9, 0) | np.isnan(a.value)).all() for a, b in pairs)
