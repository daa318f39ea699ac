"""Draws what surrounds an operator. Each piece is added only where it fits the case so far."""

import dataclasses
import itertools
import math
import typing
from typing import Any

from opsuite.cases.case import Case
from opsuite.cases.context import RESULT, Constant, Neighbour, Placement, Sharding, Transform
from opsuite.cases.limits import over_limit
from opsuite.errors import CaseError
from opsuite.program.choices import Choices
from opsuite.program.dtypes import DTYPES
from opsuite.program.linear import Move
from opsuite.program.promises import Algorithm
from opsuite.steps.arithmetic import Unchanged
from opsuite.strategies.sketch import Sketch

_KINDS = {"neighbours": 30, "transforms": 22, "sharding": 60, "constants": 13, "precision": 8, "layout": 6, "doors": 5}
_NEIGHBOURS = {"transpose": 5, "reshape": 4, "slice": 4, "pad": 6, "reverse": 4, "concatenate": 3, "broadcast": 4}
_NEIGHBOURS |= {"convert": 5, "bias": 3, "scale": 3, "relu": 3, "residual": 3, "sum": 4, "matmul": 3}
_NEIGHBOURS |= {"product": 4, "square": 3, "select": 2, "roll": 2, "dynamic_slice": 3, "dynamic_update": 3}
# Compilers fuse the pairs that models are made of: a loss, a layer's epilogue, a dequantisation, a change of heads.
_FOLLOWERS = {
    **dict.fromkeys(("square", "product", "broadcast", "select"), ("sum",)),
    **dict.fromkeys(("bias", "residual"), ("relu", "scale")),
    **dict.fromkeys(("scale", "convert"), ("bias", "product", "residual")),
    "transpose": ("reshape",),
    "reshape": ("transpose", "sum"),
}
_ALONG_AN_AXIS = ("slice", "pad", "reverse", "concatenate", "roll", "dynamic_slice", "dynamic_update", "sum")
_OF_ANY_SHAPE = ("relu", "residual", "square", "select", "scale")
_SPANS = {
    "pad": {1: 7, 2: 3, 3: 1},
    "reverse": {1: 5, 2: 4, 3: 1},
    "bias": {1: 8, 0: 1, 2: 1},
    "product": {1: 3, 0: 1, 2: 1, 16: 5},
}
_MESHES: dict[tuple[int, ...], int] = {(2,): 10, (3,): 3, (4,): 4, (2, 2): 7, (2, 3): 1, (4, 2): 1, (8,): 1}
# XLA folds constants in an interpreter, at about a million multiplications a second.
_FOLDABLE_WORK = 100_000
# A transform multiplies the steps of the reference, which for a graph would soon cost more than its compile.
_GRAPH_NODES = 120


def draw_kinds(choices: Choices, allowed: list[str]) -> list[str]:
    """Which kinds of context one case has."""
    if "invalid" in allowed and choices.chance(2):
        return ["invalid"]
    weights = {kind: weight for kind, weight in _KINDS.items() if kind in allowed}
    chosen: list[str] = []
    for _ in range(min(choices.weighted({0: 20, 1: 38, 2: 28, 3: 11, 4: 3}), len(weights))):
        chosen.append(choices.weighted({kind: weight for kind, weight in weights.items() if kind not in chosen}))
    return chosen


def draw_mesh(choices: Choices, devices: int) -> tuple[int, ...]:
    return choices.weighted({mesh: weight for mesh, weight in _MESHES.items() if math.prod(mesh) <= devices})


def is_wasteful(case: Case) -> bool:
    """Whether XLA would fold constants for long, or a neighbour does more than move a type that backends only store."""
    program = case.plan.forward
    foldable = program.foldable_work if case.plan.parameters else case.plan.work
    if case.context.constants and foldable > _FOLDABLE_WORK:
        return True
    stored = (node for node in program.nodes if node.step and not DTYPES[node.type.dtype].computes)
    return bool(case.context.neighbours) and any(not isinstance(node.step, Move | Unchanged) for node in stored)


def draw_valid_kinds(sketch: Sketch, op: str) -> list[str]:
    return [kind for kind in draw_kinds(sketch.choices, sketch.domain.contexts_of(op)) if kind != "invalid"]


def with_context(sketch: Sketch, case: Case, kinds: list[str]) -> Case:
    mesh = draw_mesh(sketch.choices, sketch.domain.devices) if "sharding" in kinds else ()
    return ContextBuilder(sketch, case, mesh).add(kinds)


class ContextBuilder:
    """Adds contexts to `case`, one kind a method."""

    def __init__(self, sketch: Sketch, case: Case, mesh: tuple[int, ...]):
        self.sketch, self.choices, self.case, self.mesh = sketch, sketch.choices, case, mesh
        self.operands = list(range(len(case.plan.sources)))

    def add(self, kinds: list[str]) -> Case:
        for kind in ("constants", "precision", "doors", "neighbours", "transforms", "sharding", "layout", "invalid"):
            if kind in kinds and self.operands and kind not in self.case.geometry.operator.inner_contexts:
                getattr(self, kind)()
        return self.case

    def _try(self, geometry: Any = None, **changes: Any) -> bool:
        try:
            context = dataclasses.replace(self.case.context, **changes)
            case = dataclasses.replace(self.case, geometry=geometry or self.case.geometry, context=context)
        except CaseError:
            return False
        program = case.plan.reference
        if over_limit(case, self.sketch.bounds.max_elements, self.sketch.bounds.max_work):
            return False
        if self.sketch.domain.excludes(case) or is_wasteful(case):
            return False
        if case.geometry.dtype and (program.is_trivially_zero or len(program.nodes) > _GRAPH_NODES):
            return False
        self.case = case
        return True

    def _extend(self, field: str, item: Any) -> bool:
        return self._try(**{field: (*getattr(self.case.context, field), item)})

    def _some_operands(self) -> tuple[int, ...]:
        if self.operands[2:] and self.choices.chance(25):
            return tuple(self.operands)
        return tuple(self.operands[:2]) if self.choices.chance(30) else (self.choices.pick(self.operands),)

    def constants(self) -> None:
        mirrored = self.case.geometry.mirrored()
        if mirrored and self.choices.chance(20) and self._try(mirrored, same_operand=True):
            return
        for operand in self._some_operands():
            values: Any = self.choices.weighted({"data": 11, "splat": 5, "identity": 3, "zero": 1})
            self._extend("constants", Constant(operand, values))

    def precision(self) -> None:
        if not (self.choices.chance(55) and self._try(precision=self.choices.pick(typing.get_args(Algorithm)))):
            self._try(precision=self.choices.pick(("highest", "high", "default")))

    def doors(self) -> None:
        if doors := self.case.geometry.doors(["x"] * len(self.operands), self.case.options):
            self._try(door=self.choices.pick(list(doors)))

    def invalid(self) -> None:
        if mistakes := self.case.geometry.mistakes(["x"] * len(self.operands), self.case.options):
            self._try(mistake=self.choices.pick(list(mistakes)))

    def neighbours(self) -> None:
        choices, most = self.choices, self.sketch.bounds.max_neighbours
        reuse = (
            self.case.plan.has_results
            and choices.chance(50)
            and Neighbour(choices.pick(("again", "again", "shortcut")))
        )
        if most and not (reuse and self._extend("neighbours", reuse)) and choices.chance(10):
            shared, axis = choices.pick(self.operands), choices.integer(0, 3)
            self._extend("neighbours", Neighbour("twin", axis=axis, amount=choices.integer(1, 2), low=shared))
        for _ in range(choices.weighted({1: 9, 2: 7, 3: 4, 4: 2, 6: 1})):
            on = RESULT if choices.chance(42) else choices.pick(self.operands)
            if not self._chain(on):
                self._chain(on)

    def _chain(self, on: int) -> bool:
        """Adds a neighbour, and perhaps one that often follows it. Returns whether any fitted."""
        if on == RESULT and not self.case.plan.has_results:
            return self._extend("neighbours", self._neighbour(self.choices.pick(_OF_ANY_SHAPE), on))
        kinds = [self.choices.weighted(_NEIGHBOURS)]
        if kinds[0] in _FOLLOWERS and self.choices.chance(55):
            kinds.append(self.choices.pick(_FOLLOWERS[kinds[0]]))
        room = self.sketch.bounds.max_neighbours - sum(n.on == on for n in self.case.context.neighbours)
        nearest_first = kinds if on == RESULT else kinds[::-1]
        return sum(self._extend("neighbours", self._neighbour(kind, on)) for kind in nearest_first[:room]) > 0

    def _neighbour(self, kind: Any, on: int) -> Neighbour:
        choices = self.choices
        types = self.case.plan.uses[0].types
        if kind == "convert":
            inexact = DTYPES[types[on].dtype].inexact
            # After a float only floats can follow; before an integer only integers can stand.
            among = [name for name in self.sketch.domain.dtypes if DTYPES[name].inexact == inexact]
            dtype = self.sketch.dtype(among if among and inexact == (on == RESULT) else None)
            return Neighbour(kind, on, dtype=dtype)
        if kind in ("relu", "residual", "square", "select"):
            return Neighbour(kind, on)
        if kind == "scale":
            return Neighbour(kind, on, amount=choices.pick((2, 3)), low=int(choices.chance(25)))
        axis = choices.integer(0, max(0, types[on].rank - (kind != "broadcast")))
        span = choices.weighted(_SPANS[kind]) if kind in _SPANS else 1
        if kind in ("pad", "slice"):
            ends = (0, 1, 2, 3, -1, -2) if kind == "pad" else (0, 0, 1, 2)
            amount = choices.weighted({1: 6, 2: 3, 3: 1})
            return Neighbour(kind, on, axis, amount, choices.pick(ends), choices.pick(ends), span=span)
        if kind in _SPANS:
            return Neighbour(kind, on, axis, span=span)
        # Where the amount is a size, it is as likely as any other to lie at a tile's edge.
        is_size = kind not in ("transpose", "reshape") and (kind, on) != ("sum", RESULT) and choices.chance(40)
        amount = max(1, self.sketch.size()) if is_size else choices.weighted({1: 3, 2: 4, 3: 3, 8: 1})
        return Neighbour(kind, on, axis, amount, choices.integer(0, amount + 2) if kind.startswith("dynamic_") else 0)

    def transforms(self) -> None:
        choices = self.choices
        if choices.chance(12):
            self._try(eager=True)
            if choices.chance(60):
                return
        for _ in range(min(choices.weighted({1: 15, 2: 5, 3: 1}), self.sketch.bounds.max_transforms)):
            kind = choices.weighted({"grad": 11, "vmap": 7, "jvp": 3, "scan": 2})
            # A second gradient for the same operand of a linear operator is zero.
            taken = {t.operands[0] for t in self.case.context.transforms if t.kind == "grad"}
            smooth = [i for i, x in enumerate(self.case.plan.uses[0].operands) if x.type.inexact]
            left = [operand for operand in smooth if operand not in taken]
            if kind == "grad" and left and self._transform(Transform("grad", (choices.pick(left),))):
                continue
            operands = self._some_operands()
            varying = tuple(operand for operand in operands if operand in smooth)
            if kind == "jvp" and varying and self._transform(Transform("jvp", varying)):
                continue
            size = choices.weighted({1: 2, 2: 10, 3: 8, 8: 1})
            if kind == "scan" and self._transform(Transform("scan", operands, size=size)):
                continue
            axes, out_axis = tuple(choices.integer(0, 4) for _ in operands), choices.pick((0, 0, 1, 2, 3))
            if not self._transform(Transform("vmap", operands, axes, out_axis, size)) and self.operands[2:]:
                self._transform(Transform("vmap", tuple(self.operands), (), out_axis, size))

    def _transform(self, transform: Transform) -> bool:
        """What JAX has no rule for is mostly refused. A target, or a later release, may still have one."""
        axes = dict(itertools.zip_longest(transform.operands, transform.axes, fillvalue=0))
        likely = self.case.geometry.has_rule(transform.kind, axes, self.case.options)
        return (likely or self.choices.chance(6)) and self._extend("transforms", transform)

    def sharding(self) -> None:
        choices = self.choices
        explicit = self.case.geometry.operator.takes_out_sharding and choices.chance(25)
        roles = self.case.geometry.roles()
        splits: list[Placement] = []
        replicated = []
        favourites: dict[int, str] = {}
        for array, type in self.case.plan.uses[0].types.items():
            before = len(splits)
            left = list(type.shape)
            moving = self._crossed_axes(array)
            for over, ways in enumerate(self.mesh):
                axes = [
                    a for a, size in enumerate(left) if size % ways == 0 or not (explicit or self.case.context.eager)
                ]
                if axes and not choices.chance(35):
                    # Arrays that are split alike take the partitioner's special paths; others its general one.
                    alike = [a for a in axes if roles and roles[array][a] == favourites.get(over)]
                    crossed = [a for a in axes if a in moving]
                    if alike and choices.chance(60):
                        axes = alike
                    elif crossed and choices.chance(70):
                        axes = crossed
                    axis = choices.pick(axes)
                    splits.append(Placement(array, axis, over))
                    left[axis] //= ways
                    favourites.setdefault(over, roles[array][axis] if roles else "")
            if len(splits) == before and not explicit and choices.chance(30):
                replicated.append(array)
        if splits:
            self._try(sharding=Sharding(self.mesh, tuple(splits), tuple(replicated), explicit))

    def _crossed_axes(self, array: int) -> set[int]:
        """Those along which values move. A split of any other needs no exchange between devices."""
        crossed = {n.axis for n in self.case.context.neighbours if n.on == array and n.kind in _ALONG_AN_AXIS}
        if roles := self.case.geometry.roles():
            types = self.case.plan.uses[0].types
            other = 0 if array == RESULT else RESULT
            kept = set(zip(roles[other], types[other].shape))
            crossed |= {axis for axis, named in enumerate(zip(roles[array], types[array].shape)) if named not in kept}
        return crossed

    def layout(self) -> None:
        if self.choices.chance(35):
            self._try(donate=True)
        for array in self.case.plan.uses[0].types:
            if self.choices.chance(55) and not self._extend("layouts", Placement(array, self.choices.integer(0, 2))):
                self._extend("layouts", Placement(array))
