"""Evaluates a program in float64, and beside that in several lanes that each round in a way of their own.

The lanes go in step, so that what they share, such as a weight, is widened once. A value is freed after its last use.
"""

import collections
import concurrent.futures
import dataclasses
import math
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from opsuite.importer.listing import Body, Branch, Call, Item, Listing, Literal, Loop, Path, Unit
from opsuite.inspection.estimates import ErrorSource, Estimate, Estimator
from opsuite.inspection.points import THREADED, enclosed, exact, wide
from opsuite.inspection.routines import Manner, Recomputation, is_recomputed
from opsuite.program.constant import Constant
from opsuite.program.dtypes import DTYPES, F32
from opsuite.program.evaluation import Endless
from opsuite.program.graph import Node
from opsuite.program.linear import Move
from opsuite.steps.arithmetic import Add

_MASK = -9e8

Guides = dict[tuple[Path, tuple[int, ...], Item], list[np.ndarray]]
"""What the device gave for the operations that cannot be evaluated, in each turn of the loops around them."""


@dataclasses.dataclass(frozen=True)
class ObservedError:
    """The error that one operation really had."""

    cause: ErrorSource
    share: float
    """Of its estimate."""
    relative: float


@dataclasses.dataclass(frozen=True, eq=False)
class Lane:
    loudness: float = 0.0
    """Its errors are spread evenly up to so many times each step's estimate."""
    cause: ErrorSource | None = None
    """With one, it has only the errors of that cause, at the size that was measured."""
    is_literal: bool = False
    """Whether it rounds each exact result once to its type, overflow included."""
    follows: bool = False
    """Whether it takes each discrete choice as the exact lane does."""
    works_anew: bool = False
    """Whether a value may have another error at each use, as where several fusions work it out."""
    chooses_anew: bool = False
    """Whether a factorisation has signs and pivots of its own, and not those of the exact lane."""
    moves_constants: bool = False
    """Whether each constant that may have been rounded is a few roundings off."""


EXACT = Lane()


@dataclasses.dataclass
class Value:
    lanes: dict[Lane, np.ndarray]
    note: Any = None
    """The observer's."""


@dataclasses.dataclass(frozen=True)
class Where:
    lanes: tuple[Lane, ...]
    path: Path = ()
    turns: tuple[int, ...] = ()


Observer = Callable[[Where, Unit, Sequence[Value], Sequence[Value]], None]


@dataclasses.dataclass
class Walk:
    listing: Listing
    estimator: Estimator
    threads: concurrent.futures.Executor
    guides: Guides
    measured: Mapping[tuple[Path, Item], ObservedError]
    most_turns: Callable[[Loop], int]
    observer: Observer
    """It is told of each operation, with its operands and its results."""
    seed: int = 0
    choices: dict[Lane, tuple[Where, Item]] = dataclasses.field(default_factory=dict)
    """For each lane that took a discrete choice otherwise than the exact one: where it first did."""

    def results(self, arguments: Sequence[np.ndarray], lanes: Sequence[Lane]) -> list[Value]:
        """Raises `Endless` if a loop takes more than its `most_turns`."""
        lanes = (EXACT, *lanes)
        self._random = {lane: np.random.default_rng([self.seed, index]) for index, lane in enumerate(lanes)}
        with np.errstate(all="ignore"):
            return self._body(self.listing.main, [Value(dict.fromkeys(lanes, x)) for x in arguments], {}, Where(lanes))

    def _body(self, body: Body, arguments: Sequence[Value], outer: Mapping[int, Value], where: Where) -> list[Value]:
        values = {number: outer[number] for number in body.captured if number in outer}
        values.update(zip(body.arguments, arguments))
        token = Value({})
        for item in body.items:
            operands = [values.get(number, token) for number in item.operands]
            values.update(zip(item.results, self._item(item, operands, values, where)))
            for number in body.dying[item]:
                values.pop(number, None)
        return [values.get(number, token) for number in body.results]

    def _item(self, item: Item, operands: list[Value], values: Mapping[int, Value], where: Where) -> list[Value]:
        if isinstance(item, Literal):
            return [Value({lane: _constant(lane, item.array, item.array.dtype.name) for lane in where.lanes})]
        if isinstance(item, Unit):
            if is_recomputed(item):
                results = self._routine(item, operands, where)
            elif item.is_followed:
                results = self._opaque(item, operands, where)
            else:
                results = self._unit(item, operands, where)
            self.observer(where, item, operands, results)
            return results
        inner = dataclasses.replace(where, path=(*where.path, item))
        if isinstance(item, Call):
            return self._body(item.function, operands, {}, inner)
        if isinstance(item, Loop):
            return self._loop(item, operands, values, inner)
        assert isinstance(item, Branch)
        groups = _grouped(where.lanes, lambda lane: item.taken(operands[0].lanes[lane]))
        ends = [
            self._body(item.branches[i], [], values, dataclasses.replace(inner, lanes=x)) for i, x in groups.items()
        ]
        return _merged(ends, list(groups.values()))

    def _loop(self, loop: Loop, state: list[Value], outer: Mapping[int, Value], where: Where) -> list[Value]:
        """Each lane leaves it when its own condition is false."""
        ends = []
        groups = []
        lanes = where.lanes
        for turn in range(self.most_turns(loop) + 1):
            here = Where(lanes, where.path, (*where.turns, turn))
            (goes_on,) = self._body(loop.condition, state, outer, here)
            if done := tuple(lane for lane in lanes if not goes_on.lanes[lane]):
                ends.append(state)
                groups.append(done)
                lanes = tuple(lane for lane in lanes if lane not in done)
            if not lanes:
                return _merged(ends, groups)
            state = self._body(loop.body, state, outer, dataclasses.replace(here, lanes=lanes))
        raise Endless

    def _opaque(self, unit: Unit, operands: Sequence[Value], where: Where) -> list[Value]:
        """Nothing says what it makes of other operands than the device's."""
        given = self.guides.get((where.path, where.turns, unit))
        results = []
        for position, node in enumerate(unit.program.outputs):
            unknown = np.broadcast_to(np.nan if node.type.inexact else 0, node.type.shape)
            known = given[position] if given else unknown
            lanes = dict.fromkeys(where.lanes, known)
            for lane in where.lanes:
                differs = any(x.lanes[lane] is not x.lanes.get(EXACT) for x in operands)
                if lane.loudness and not (lane.cause or lane.follows) and (differs or not given):
                    lanes[lane] = _spoilt(wide(known, node.type.dtype), True, node.type.dtype)
            results.append(Value(lanes))
        return results

    def _routine(self, unit: Unit, operands: Sequence[Value], where: Where) -> list[Value]:
        """Its rounding acts as a small change of its operands, which each lane makes in a way of its own."""
        first = where.lanes[0]
        given = self.guides.get((where.path, where.turns, unit)) if first is EXACT else None
        recomputation = Recomputation(unit, [x.lanes[first] for x in operands], given)
        likely = recomputation.rounding(self.estimator.device)
        measured = self.measured.get((where.path, unit))
        results = [Value({}) for _ in unit.results]
        for lane in where.lanes:
            error = lane.loudness * max(likely, measured.relative if measured else 0.0)
            if lane.cause:
                error = measured.relative if measured and measured.cause == lane.cause else 0.0
            manner = Manner(
                error,
                self._random[lane],
                is_noisy=bool(lane.loudness) and not (lane.cause or lane.follows),
                keeps_bases=lane.works_anew or (lane.follows and not lane.moves_constants),
                chooses_anew=lane.chooses_anew,
            )
            arrays = recomputation.results([x.lanes[lane] for x in operands], manner)
            for result, array, node in zip(results, arrays, unit.program.outputs):
                result.lanes[lane] = _held(array, node.type.dtype) if lane.is_literal else array
        return results

    def _unit(self, unit: Unit, operands: Sequence[Value], where: Where) -> list[Value]:
        values: MutableMapping[Node, Value] = dict(zip(unit.program.arguments, operands))
        for node in unit.nodes:
            if node not in values:
                values.update(zip(node.results, self._node(unit, node, [values[x] for x in node.operands], where)))
        return [Value(values[node].lanes) for node in unit.program.outputs]

    def _node(self, unit: Unit, node: Node, operands: Sequence[Value], where: Where) -> list[Value]:
        arrays = self._arrays(node, operands, where.lanes)
        groups = list(_grouped(where.lanes, lambda lane: tuple(map(id, arrays[lane]))).values())
        is_large = node.work > THREADED and not isinstance(node.step, Move)
        each: Any = self.threads.map if is_large else map
        outcomes = list(each(lambda lanes: self._exactly(node, arrays[lanes[0]]), groups))
        first = outcomes[0][0]
        estimate = (
            Estimate() if first.error is not None else self.estimator.of(node, arrays[where.lanes[0]], first.value)
        )
        if len(groups) == 1 and estimate.relative and _is_held(first.value, node.type.dtype):
            estimate = Estimate()
        measured = self.measured.get((where.path, unit))
        results = []
        for position, result in enumerate(node.results):
            own = {lane: outcome[position] for lanes, outcome in zip(groups, outcomes) for lane in lanes}
            if isinstance(node.step, Constant):
                lanes = {lane: _constant(lane, x.value, node.type.dtype) for lane, x in own.items()}
            elif not estimate.relative and own[where.lanes[0]].error is None:
                lanes = {lane: x.value for lane, x in own.items()}
            else:
                rounded = each(lambda lane: self._rounded(lane, result, own[lane], estimate, measured), own)  # noqa: B023
                lanes = dict(zip(own, rounded))
            if not result.type.inexact and any(type.inexact for type in node.operand_types):
                self._choose(lanes, where, unit)
            results.append(Value(lanes))
        return results

    def _arrays(self, node: Node, operands: Sequence[Value], lanes: Sequence[Lane]) -> dict[Lane, list[np.ndarray]]:
        """Each lane's operands. What lanes share stays shared."""
        arrays: dict[Lane, list[np.ndarray]] = {lane: [] for lane in lanes}
        slots: dict[int, int] = {}
        for slot, (x, type) in enumerate(zip(operands, node.operand_types)):
            earlier = slots.setdefault(id(x), slot)
            widened: dict[int, np.ndarray] = {}
            for lane in lanes:
                array = x.lanes[lane]
                if earlier < slot:  # One operation sees one value, as in `x != x`.
                    array = arrays[lane][earlier]
                elif lane.works_anew and type.inexact and EXACT in lanes and array is not x.lanes[EXACT]:
                    array = _mirrored(array, x.lanes[EXACT]) if self._random[lane].random() < 0.5 else array
                elif not isinstance(node.step, Move):
                    if id(array) not in widened:
                        widened[id(array)] = wide(array, type.dtype)
                    array = widened[id(array)]
                arrays[lane].append(array)
        return arrays

    def _exactly(self, node: Node, arrays: Sequence[np.ndarray]) -> list["_Exact"]:
        with np.errstate(all="ignore"):
            if (value := exact(node, arrays)) is not None:
                return [_masked(value, arrays) if _may_mask(node) else _Exact(value)]
            return [
                _Exact(x.value, x.error if x.doubtful else None) for x in enclosed(node, arrays, self.estimator.walk())
            ]

    @np.errstate(all="ignore")
    def _rounded(
        self, lane: Lane, node: Node, x: "_Exact", estimate: Estimate, measured: ObservedError | None
    ) -> np.ndarray:
        dtype = node.type.dtype
        if lane.is_literal and node.type.inexact:
            return _held(x.value, dtype)
        loudness = lane.loudness
        if lane.cause:
            loudness = math.sqrt(3) * measured.share if measured and measured.cause == lane.cause else 0.0
        if not loudness:
            return x.value
        if not node.type.inexact:
            return x.value if x.error is None or lane.cause else _spoilt(x.value, x.error > 0, dtype)
        random = self._random[lane]
        errors = random.random(x.value.shape)
        errors -= random.uniform(1 / 3, 2 / 3)  # A function or a truncation may err to one side throughout.
        if x.error is not None:
            unknown = np.isinf(x.error)
            moved = x.value + 2 * loudness * errors * np.where(unknown | ~np.isfinite(x.value), 0, x.error)
            return np.asarray(
                moved if lane.cause or lane.follows else _spoilt(moved, unknown & np.isfinite(x.value), dtype)
            )
        absolute = estimate.of_terms + estimate.leeway + _subnormal(dtype)
        shift = errors * (2 * loudness * absolute) if np.any(absolute) else None
        errors *= 2 * loudness * estimate.relative
        errors += 1
        moved = x.value * errors
        if shift is not None:
            moved = moved + np.copysign(1, x.value.real) * (x.value != 0) * shift
        return np.asarray(moved if x.is_mask is None else np.where(x.is_mask, x.value, moved))

    def _choose(self, lanes: dict[Lane, np.ndarray], where: Where, unit: Unit) -> None:
        """Notes the lanes that choose otherwise. Those that choose alike share the result again."""
        chosen = lanes.get(EXACT)
        for lane, array in lanes.items():
            if chosen is None or array is chosen:
                continue
            if lane.follows or lane.cause or np.array_equal(array, chosen):
                lanes[lane] = chosen
            else:
                self.choices.setdefault(lane, (where, unit))


@dataclasses.dataclass(frozen=True)
class _Exact:
    value: np.ndarray
    error: np.ndarray | None = None
    """The step's own bound, where it has no estimate."""
    is_mask: np.ndarray | None = None


def _may_mask(node: Node) -> bool:
    return isinstance(node.step, Add) and node.type.dtype in ("float32", "bfloat16")


def _masked(total: np.ndarray, terms: Sequence[np.ndarray]) -> _Exact:
    """A mask is added in order to absorb the other term, and does so on every device."""
    if not total.min(initial=0) < _MASK:
        return _Exact(total)
    mask = np.minimum(*terms)
    is_mask = (mask < _MASK) & (abs(np.maximum(*terms)) < -mask * F32.roundoff / 2)
    return _Exact(np.where(is_mask, mask, total), is_mask=is_mask)


def _grouped(lanes: Sequence[Lane], key: Callable[[Lane], Any]) -> dict[Any, tuple[Lane, ...]]:
    groups: dict[Any, tuple[Lane, ...]] = collections.defaultdict(tuple)
    for lane in lanes:
        groups[key(lane)] += (lane,)
    return groups


def _merged(ends: Sequence[list[Value]], groups: Sequence[Sequence[Lane]]) -> list[Value]:
    """The values of lanes that went separate ways."""
    if len(ends) == 1:
        return ends[0]
    merged = []
    for each in zip(*ends):
        lanes = {lane: x.lanes[lane] for x, group in zip(each, groups) for lane in group if x.lanes}
        merged.append(Value(lanes, next((x.note for x, group in zip(each, groups) if EXACT in group), None)))
    return merged


def _constant(lane: Lane, array: np.ndarray, dtype: str) -> np.ndarray:
    """Equal constants move alike. Whole numbers and powers of two stay, since they may be exponents."""
    format = DTYPES[dtype].format
    if not (lane.moves_constants and format and DTYPES[dtype].kind == "float"):
        return array
    numbers = wide(array, dtype)
    mantissa, exponent = np.frexp(numbers)
    is_rounded = (numbers != np.round(numbers)) & (abs(mantissa) != 0.5) & np.isfinite(numbers)
    if not is_rounded.any():
        return array
    chance = np.sin(1e6 * mantissa + exponent)
    # A wide constant may have been worked out in its own type, with several roundings.
    error = format.roundoff * (2 if format.digits >= F32.digits else 1)
    return np.where(is_rounded, numbers * (1 + (np.sign(chance) + chance) * error), numbers)


def _held(value: np.ndarray, dtype: str) -> np.ndarray:
    return wide(value.astype(DTYPES[dtype].numpy), dtype)


def _is_held(value: np.ndarray, dtype: str) -> bool:
    """Whether its type holds it exactly, as a counter or a mask. Its first elements mostly tell that it does not."""
    parts = value.flat[:8], value
    return all(np.array_equal(_held(part, dtype), part) for part in parts)


def _mirrored(array: np.ndarray, exact: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(exact), exact + (exact - array), array)


def _spoilt(value: np.ndarray, where: np.ndarray | bool, dtype: str) -> np.ndarray:
    """With another value wherever nothing is promised, so that the noise shows what depends on it."""
    return np.where(where, np.nan if DTYPES[dtype].inexact else value ^ 1, value)


def _subnormal(dtype: str) -> float:
    """The rounding error of the smallest values, in a type whose range is short enough for that to count."""
    format = DTYPES[dtype].format
    return format.tiny * format.roundoff if format and format.tiny > F32.tiny else 0.0
