"""Random variations of a case, for `fuzz --around` and for the experiments that find a fault's condition."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from opsuite.cases.case import Case
from opsuite.cases.context import Context, Transform
from opsuite.cases.limits import over_limit
from opsuite.errors import CaseError, require
from opsuite.ops.graph.geometry import Graph
from opsuite.program import edits
from opsuite.program.choices import Choices
from opsuite.program.dtypes import DTYPES
from opsuite.program.features import TILES
from opsuite.program.records import changed
from opsuite.search.reshaping import resized, with_geometry
from opsuite.strategies.contexts import draw_valid_kinds, with_context
from opsuite.strategies.drawing import draw_case
from opsuite.strategies.graph import grown, retyped
from opsuite.strategies.sketch import Sketch

Changes = Mapping[Callable[..., Case], int]
"""Methods of `Mutator`, each with its weight. One that does not fit a case raises `CaseError`."""


@dataclasses.dataclass(frozen=True)
class Mutator:
    sketch: Sketch
    donors: Sequence[Case] = ()
    """Cases of the same operator that lend parameters. Without any, one is drawn each time."""

    def mutated(self, case: Case, changes: Changes) -> Case | None:
        """The case after a few of these changes, unless it has grown past the bounds."""
        choices = self.sketch.choices
        bounds = self.sketch.bounds
        drawn = [choices.weighted(changes) for _ in range(choices.weighted({1: 2, 2: 4, 3: 3, 5: 1}))]
        if case.dtype not in self.sketch.domain.dtypes:
            drawn.insert(0, Mutator._retyped)
        for change in drawn:
            with contextlib.suppress(CaseError):
                case = change(self, case)
            if over_limit(case, bounds.max_elements, bounds.max_work):  # The next change may evaluate it.
                return None
        return case

    def _any(self, options: Any) -> Any:
        listed = list(itertools.islice(options, 60))
        require(listed, "there is no such variation")
        return self.sketch.choices.pick(listed)

    def _nudged(self, case: Case) -> Case:
        """One parameter of the geometry away."""
        near = case.geometry.further() if self.sketch.choices.chance(70) else case.geometry.simpler()
        return self._any(with_geometry(case, self._any(near)))

    def _resized(self, case: Case) -> Case:
        """With one size next to what it was, at a tile's edge, or drawn afresh."""
        choices = self.sketch.choices
        place, old = self._any(enumerate(case.geometry.sizes()))
        tile = choices.pick(TILES)
        sizes = old + 1, old - 1, 2 * old + 1, old // tile * tile + tile, tile, 2 * tile, self.sketch.size()
        new = max(1, choices.pick(sizes))
        places = itertools.count()
        return self._any(resized(case, lambda size: new if next(places) == place else size))

    def _crossed(self, case: Case) -> Case:
        """With the dtypes of a donor, or some of its parameters."""
        require(not isinstance(case.geometry, Graph), "the fields of a graph depend on each other")
        choices = self.sketch.choices
        if self.donors:
            donor: Case | None = choices.pick(self.donors)
        else:
            bare = dataclasses.replace(self.sketch.domain, ops=[case.op], contexts=())
            donor = draw_case(choices, bare, self.sketch.bounds)
        if not donor:
            return case
        if choices.chance(20):
            return dataclasses.replace(
                case, dtype=donor.dtype, rhs_dtype=donor.rhs_dtype, result_dtype=donor.result_dtype
            )
        return self._any(with_geometry(case, _mixed(case.geometry, donor.geometry, choices)))

    def _retyped(self, case: Case) -> Case:
        """Fresh cases favour the common dtypes, so here all are equally likely."""
        choices = self.sketch.choices
        domain = self.sketch.domain
        results: Sequence[str | None] = [name for name in domain.results if DTYPES[name].computes] or [None]
        for dtype in choices.shuffled([name for name in domain.dtypes if DTYPES[name].computes])[:6]:
            with contextlib.suppress(CaseError):
                if isinstance(case.geometry, Graph):
                    graph = retyped(case.geometry, choices.pick(case.plan.dtypes), dtype)
                    return dataclasses.replace(case, geometry=graph)
                result = choices.pick([None, case.result_dtype, case.result_dtype or case.dtype, choices.pick(results)])
                return dataclasses.replace(case, dtype=dtype, result_dtype=result, rhs_dtype=None)
        return case

    def _adjusted(self, case: Case) -> Case:
        """One parameter of the context away, with the same kinds of context."""
        context = case.context
        others = [*edits.further(context), *edits.simpler(context)]
        if context.transforms:
            first = context.transforms[0]
            swapped: list[Transform] = []
            for kind in ("grad", "jvp", "vmap", "scan"):
                swapped += changed(first, kind=kind)
            others += [dataclasses.replace(context, transforms=(transform,)) for transform in swapped]
        alike = (c for c in others if c.kinds == context.kinds and c.threads == 1 and not c.every_device)
        return dataclasses.replace(case, context=self._any(alike))

    def _reshaped(self, case: Case) -> Case:
        """A graph gets more steps, and any other geometry is crossed."""
        if isinstance(case.geometry, Graph):
            return dataclasses.replace(case, geometry=grown(self.sketch, case.geometry))
        return self._crossed(case)

    def _surrounded(self, case: Case) -> Case:
        """With more context, which replaces a sharding or a precision and adds to the rest."""
        if not self.sketch.choices.chance(case.geometry.operator.context_percent):
            return self._reshaped(case)
        kinds = draw_valid_kinds(self.sketch, case.op)[:1]
        if case.context.sharding and "sharding" in self.sketch.domain.contexts_of(case.op):
            kinds.append("sharding")
        if len(case.context.neighbours) + len(case.context.transforms) > 3:
            case = dataclasses.replace(case, context=Context(compiler_setting=case.context.compiler_setting))
        return with_context(self.sketch, case, kinds)

    def _sharded(self, case: Case) -> Case:
        """Split anew over devices. The partitioner has code of its own for nearly every operation and parameter."""
        if "sharding" not in self.sketch.domain.contexts_of(case.op):
            return self._surrounded(case)
        if isinstance(case.geometry, Graph):
            return dataclasses.replace(case, geometry=grown(self.sketch, case.geometry, shard=True))
        return with_context(self.sketch, case, ["sharding"])

    ONWARD: ClassVar[Changes] = {_nudged: 1, _resized: 1, _reshaped: 4, _retyped: 5, _surrounded: 3, _sharded: 4}
    """To find other faults near a case."""
    WITHIN: ClassVar[Changes] = {_nudged: 5, _resized: 4, _crossed: 7, _retyped: 2, _adjusted: 1}
    """To find the borders of one fault. They add no kind of context, and no step to a graph."""


def _mixed(own: Any, other: Any, choices: Choices) -> Any:
    """Some fields of one record and some of the other. May raise `CaseError`."""
    if own == other:  # Such as the signature of a kernel.
        return own
    first, second = choices.shuffled([own, other])
    if dataclasses.is_dataclass(own) and type(own) is type(other):
        names = [field.name for field in dataclasses.fields(own) if choices.chance(35)]
        fields = {name: _mixed(getattr(first, name), getattr(second, name), choices) for name in names}
        return dataclasses.replace(first, **fields)
    if isinstance(own, tuple) and isinstance(other, tuple) and own and other and dataclasses.is_dataclass(own[0]):
        return tuple(_mixed(item, choices.pick(other), choices) if choices.chance(70) else item for item in own)
    return other
