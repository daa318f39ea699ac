"""Finds where two programs start to compute different things, by matching the exact values along them.

A value that the other program has too is shared. A refactoring makes values of its own, and then shared ones again.
A slip makes one from which nothing shared follows.
"""

import collections
import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from opsuite.differences.side import Trail, ValueSketch
from opsuite.differences.values import CLOSE, MOST_COMPARED, ROUNDINGS, Values, apart, roundoff_of, spelling, squeezed
from opsuite.program.dtypes import F64

_ARGUMENT = "an argument"


@dataclasses.dataclass(frozen=True)
class Parting:
    sketches: tuple[ValueSketch | None, ValueSketch | None]
    """The first value of each side that the other lacks. A side may have none, where it only leaves something out."""
    places: tuple[str, str]
    index: int | None
    """Of the first side's sketch."""
    is_edited: tuple[bool, bool]
    """Whether each side's value is a part of the slip, and not just its next operation."""
    origins: tuple[str, str]
    """Of each: the line of an operand that the other's does not take."""

    is_tie: bool
    """Whether both make one choice among nearly the same values, and rounding decides it."""

    def words(self, names: Sequence[str]) -> str:
        """What tells the two apart there."""
        first, second = self.sketches
        if not (first and second and first.kind == second.kind):
            own = zip(names, self.sketches, self.is_edited)
            return ", and ".join(f"only {name} has this `{x.kind}`" for name, x, is_edited in own if x and is_edited)
        if _have_other_constants(first, second):
            what = "has the constant"
            details = [
                f"{x:.7g}" for x in next(pair for pair in zip(first.constants, second.constants) if pair[0] != pair[1])
            ]
        elif key := next((key for key, x in first.attributes.items() if second.attributes.get(key, x) != x), None):
            what = f"has {key}"
            details = [first.attributes[key], second.attributes[key]]
        elif first.type != second.type:
            what = "gives"
            details = [str(first.type), str(second.type)]
        elif all(self.origins) and len({_parsed(line)[1] for line in self.origins}) == 2:
            return f"this `{first.kind}` takes a value from {' on one side, and from '.join(self.origins)} on the other"
        else:
            return f"this `{first.kind}` takes another operand on each side"
        return f"this `{first.kind}` {what} {details[0]} in {names[0]}, and {details[1]} in {names[1]}"


class Matching:
    def __init__(self, trails: Sequence[Trail], results: Sequence[Iterable[int | None]]):
        """`results` has the sketches of each side's results that differ."""
        self._sides = [Values(trail, ends) for trail, ends in zip(trails, results)]

    def _pairs(self) -> Iterator[tuple[Values, Values]]:
        return zip(self._sides, reversed(self._sides))

    @functools.cached_property
    def _identical(self) -> list[list[int | None]]:
        return [side.match(other, side.identical) for side, other in self._pairs()]

    @functools.cached_property
    def _own(self) -> list[list[int]]:
        return [side.own(matches) for side, matches in zip(self._sides, self._identical)]

    @functools.cached_property
    def _near_miss(self) -> tuple[int, int, float] | None:
        """The first two values that are the same quantity and not identical, and how far apart they are."""
        first, second = self._sides
        others = np.array(self._own[1][:MOST_COMPARED], int)
        for index in self._own[0][:MOST_COMPARED]:
            sketch = first.sketches[index]
            candidates = np.intersect1d(second.alike(sketch), others)
            distances = apart(second.trail.exact[candidates], first.trail.exact[index])
            moments = first.trail.moments[index]
            gaps = abs(second.trail.moments[candidates, 0] - moments[0]) / max(moments[0], F64.tiny)
            distances = np.fmax(distances, gaps)
            if sketch.type.inexact and distances.min(initial=1) < CLOSE:
                best = int(np.argmax(distances <= 2 * distances.min()))
                return index, int(candidates[best]), float(distances[best])
        return None

    @functools.cached_property
    def _is_near_miss_a_slip(self) -> bool:
        """Whether its two values are further apart than rounding their constants explains."""
        if not self._near_miss:
            return False
        pair = self._near_miss[:2]
        allowed = 0.0
        for side, matches, index in zip(self._sides, self._identical, pair):
            unshared, shared = side.before(index, matches)
            sketches = [side.sketches[x] for x in unshared]
            if not all(sketch.kind for sketch in sketches):
                return False  # A table or an argument that one side worked out beforehand, with errors of its own.
            rounding = max(max(roundoff_of(sketch), sketch.rounding) for sketch in sketches)
            growth = side.noise[index] / (side.noise[shared].max(initial=0) + rounding)
            allowed = max(allowed, ROUNDINGS * rounding * max(1, growth))
        return self._near_miss[2] > allowed

    @functools.cached_property
    def _other_constant(self) -> tuple[int, int] | None:
        """The first operation that both have with other constants, and that moves their values a little apart."""
        first, second = self._sides
        if only := self._only_other_constant():
            return only
        mine, theirs = (side.with_constants(own) for side, own in zip(self._sides, self._own))
        for one, other in itertools.product(mine, theirs):
            a = first.sketches[one]
            b = second.sketches[other]
            if a.type != b.type or len(a.operands) != len(b.operands) or not _have_other_constants(a, b):
                continue
            before = apart(first.trail.exact[list(a.operands)], second.trail.exact[list(b.operands)]).max(initial=0)
            if a.operands and ROUNDINGS * before < apart(first.trail.exact[one], second.trail.exact[other]) < CLOSE:
                return one, other
        return None

    def _only_other_constant(self) -> tuple[int, int] | None:
        """Where the two have the same operations, and differ in just one constant. No other can make up for that."""
        first, second = (side.sketches for side in self._sides)
        if [(x.kind, x.type) for x in first] != [(x.kind, x.type) for x in second]:
            return None
        unlike = [i for i, (a, b) in enumerate(zip(first, second)) if a.constants and _have_other_constants(a, b)]
        changes = {(repr(first[index].constants), repr(second[index].constants)) for index in unlike}
        own = sorted(set(unlike) & set(self._own[0]))
        return (own[0], own[0]) if len(changes) == 1 and own else None

    @functools.cached_property
    def has_tables(self) -> bool:
        """Whether a side has an argument or a constant array of its own, perhaps worked out beforehand."""
        pairs = (pair for side, matches in zip(self._sides, self._identical) for pair in zip(side.sketches, matches))
        return any(match is None and not sketch.kind and sketch.type.inexact for sketch, match in pairs)

    @property
    def has_slip(self) -> bool:
        """Whether the two compute different things at some place, however little that does to their results."""
        return self._is_near_miss_a_slip or self._other_constant is not None

    @property
    def parts_in_sight(self) -> bool:
        """Whether they plainly part at operations that can be evaluated, whatever the others do."""
        firsts = [side.sketches[own[0]] for side, own in zip(self._sides, self._own) if own]
        return bool(firsts) and not any(x.is_opaque for x in firsts) and (self.has_slip or not self._near_miss)

    @functools.cached_property
    def _within_noise(self) -> list[list[int | None]]:
        return [side.match(other, side.identical + np.minimum(side.noise, CLOSE)) for side, other in self._pairs()]

    def parting(self) -> Parting | None:
        """None where no value that was kept shows it."""
        matches = self._identical
        firsts = [own[0] if own else None for own in self._own]
        if self._near_miss and not self._is_near_miss_a_slip:  # From there on no two values are identical.
            loosely = [side.own(each) for side, each in zip(self._sides, self._within_noise)]
            if self._other_constant and self._other_constant[0] <= min(loosely[0], default=math.inf):
                firsts = list(self._other_constant)
            elif any(loosely):
                matches = self._within_noise
                firsts = [own[0] if own else None for own in loosely]
        if firsts == [None, None]:
            return None
        sketches = [None if x is None else side.sketches[x] for side, x in zip(self._sides, firsts)]
        places = [sketch.place if sketch else "" for sketch in sketches]
        blamed = self._blamed(firsts, matches)
        sketch = sketches[blamed]
        twin = sketches[1 - blamed]
        if (
            sketch
            and twin
            and (sketch.kind, sketch.type) == (twin.kind, twin.type)
            and _have_other_constants(sketch, twin)
        ):
            places[1 - blamed] = twin.place
        elif sketch and (line := self._same_line(blamed, sketch.line)):
            places[1 - blamed] = twin.place if twin and twin.line == line else line
        elif blamed == 1:
            places[0] = places[0] if self._is_edited(0, firsts[0]) else ""
        else:
            places[1] = places[1] if self._is_edited(1, firsts[1]) else ""
        one, other = (side == blamed or self._is_edited(side, firsts[side]) for side in (0, 1))
        origins = self._origin(0, firsts), self._origin(1, firsts)
        is_tie = matches is not self._identical and _is_one_choice(sketches[0], sketches[1]) and not any(origins)
        return Parting((sketches[0], sketches[1]), (places[0], places[1]), firsts[0], (one, other), origins, is_tie)

    def _origin(self, side: int, firsts: Sequence[int | None]) -> str:
        index = firsts[side]
        other = firsts[1 - side]
        if index is None or other is None:
            return ""
        sketches = self._sides[side].sketches
        theirs = self._sides[1 - side].sketches[other].operands
        other_values = self._sides[1 - side].trail.exact[list(theirs)]
        for operand in sketches[index].operands:
            if apart(other_values, self._sides[side].trail.exact[operand]).min(initial=1) > CLOSE:
                return sketches[operand].line or _ARGUMENT
        return ""

    def _blamed(self, firsts: Sequence[int | None], matches: Sequence[Sequence[int | None]]) -> int:
        """The side whose first own value is the slip. The other may only have gone on to its next operation."""

        def weight(side: int) -> tuple[bool, bool, int]:
            index = firsts[side]
            shared = {match for match, x in zip(matches[side][:index], self._sides[side].sketches) if x.kind}
            return index is not None, self._is_edited(side, index), -len(shared - {None})

        return max((1, 0), key=weight)

    def _is_edited(self, side: int, index: int | None) -> bool:
        """Whether the other side has fewer lines that do just what this value's line does."""
        if index is None:
            return False
        own, other = (list(self._sides[x].lines.values()) for x in (side, 1 - side))
        operations = self._sides[side].lines[self._sides[side].sketches[index].line]
        return own.count(operations) > other.count(operations)

    def _same_line(self, side: int, line: str) -> str:
        """The other side's line that stands where this one does, going by the nearest ones that both have alike."""
        file, number = _parsed(line)
        own = self._sides[side].lines
        other = self._sides[1 - side].lines
        counts = collections.Counter([*own.values(), *other.values()])
        theirs = {operations: _parsed(each) for each, operations in other.items() if counts[operations] == 2}
        shifts = {}
        for each, operations in own.items():
            if _parsed(each)[0] == file and operations in theirs:
                at = _parsed(each)[1]
                shifts[at] = theirs[operations][0], theirs[operations][1] - at
        above = [shifts[at] for at in sorted(shifts) if at <= number][-1:]
        below = [shifts[at] for at in sorted(shifts) if at >= number][:1]
        if not number or len({*above, *below}) != 1:
            return ""
        name, shift = [*above, *below][0]
        guess = f"{name}:{number + shift}"
        return guess if guess in other else ""

    def counterparts(self) -> list[int | None]:
        """For each value of the first side. Where none is identical, it is the other's of that line, kind and shape."""
        first, second = self._sides
        lines = {
            first.sketches[index].line: second.sketches[match].line
            for index, match in enumerate(self._identical[0])
            if match is not None and first.sketches[index].kind == second.sketches[match].kind
        }
        by_key: dict[object, list[int]] = collections.defaultdict(list)
        for index, sketch in enumerate(second.sketches):
            by_key[sketch.line, sketch.kind, squeezed(sketch)].append(index)
            by_key[None, sketch.kind, squeezed(sketch)].append(index)
        seen: collections.Counter[object] = collections.Counter()
        found = []
        for sketch, match in zip(first.sketches, self._identical[0]):
            key = lines.get(sketch.line), sketch.kind, squeezed(sketch)
            by_order = by_key[key][seen[key] : seen[key] + 1]
            seen.update({key, (None, *key[1:])})
            found.append(match if match is not None or not by_order else by_order[0])
        return found


def _is_one_choice(first: ValueSketch | None, second: ValueSketch | None) -> bool:
    if not (first and second and first.is_near_tie and second.is_near_tie):
        return False
    return (spelling(first), first.attributes) == (spelling(second), second.attributes)


def _parsed(line: str) -> tuple[str, int]:
    file, _, number = line.rpartition(":")
    return file, int(number) if number.isdecimal() else 0


def _have_other_constants(first: ValueSketch, second: ValueSketch) -> bool:
    if (
        first.constants == second.constants
        or first.kind != second.kind
        or len(first.constants) != len(second.constants)
    ):
        return False
    tolerance = ROUNDINGS * max(roundoff_of(first), roundoff_of(second))
    return not np.allclose(first.constants, second.constants, rtol=tolerance, atol=0, equal_nan=True)
