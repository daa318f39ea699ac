"""The verdict on two sides."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from opsuite.differences import liberties
from opsuite.differences.gaps import Gap, gap_of
from opsuite.differences.parting import Matching, Parting
from opsuite.differences.side import Saved, Side
from opsuite.differences.values import apart
from opsuite.oracle.tightness import INFINITELY_FAR
from opsuite.program.dtypes import DTYPES, F64
from opsuite.program.enclosure import LOOSE
from opsuite.results.difference import Difference, SideReport
from opsuite.results.inspection import Profile, StepError, thinned

# Where neither side has a bound, results are alike within so many roundoffs.
_NEAR = 64
# One side is closer only by so much.
_CLOSER = 1.05
_OPPOSITES = {"eager": "jit", "unsharded": "sharded", "each example alone": "the batch"}


def names_of(first: Side, second: Side) -> list[str]:
    """Each has what tells its side from the other."""
    facts = [
        (
            side.program,
            side.way or _OPPOSITES.get(first.way or second.way, ""),
            side.environment.backend,
            f"jax {side.environment.jax}",
            side.environment.xla_flags or "no flags",
        )
        for side in (first, second)
    ]
    telling = [pair for pair in zip(*facts) if pair[0] != pair[1]]
    if not telling and first.environment.device != second.environment.device:
        return [first.environment.device, second.environment.device]
    return [", ".join(words) for words in zip(*telling)] or ["the first", "the second"]


class Comparison:
    def __init__(self, first: Saved, second: Saved):
        self._saved = first, second
        self._sides = first.side, second.side
        self._names = names_of(*self._sides)
        self._misfit = _misfit(self._sides, self._names)
        count = 0 if self._misfit else len(first.side.results)
        self._gaps = [gap_of(self._saved, position) for position in range(count)]
        self._parting: Parting | None = None

    @functools.cached_property
    def _matching(self) -> Matching:
        unlike = [gap.position for gap in self._gaps if not gap.is_one_value]
        ends = [[x.sketch for i, x in enumerate(side.results) if i in unlike or self._misfit] for side in self._sides]
        return Matching([saved.trail for saved in self._saved], ends)

    @functools.cached_property
    def _counterparts(self) -> list[int | None]:
        return self._matching.counterparts()

    @functools.cached_property
    def _worst(self) -> Gap | None:
        """A result that is no more than its own noise says little, as a gradient that is zero in exact arithmetic."""

        def weight(gap: Gap) -> tuple[bool, float]:
            is_noise = gap.is_float and gap.computes_alike and max(error or 0 for error in gap.errors) > 1 / 2
            return not is_noise, gap.actual

        return max((gap for gap in self._gaps if not gap.is_same), key=weight, default=None)

    @np.errstate(all="ignore")
    def difference(self) -> Difference:
        gap = self._worst
        errors = gap.errors if gap else (None, None)
        reports = (
            SideReport(
                name=name,
                environment=side.environment,
                verdict=side.verdict,
                summary=side.summary,
                error=_finite(error),
            )
            for name, side, error in zip(self._names, self._sides, errors)
        )
        size = None
        if not self._misfit:
            size = _finite(gap.actual) if gap else 0.0
        difference = self._verdict()
        notes = (
            *difference.notes,
            *self._other_dtypes(),
            *dict.fromkeys(x for side in self._sides for x in side.notes),
        )
        return dataclasses.replace(difference, size=size, notes=notes, sides=tuple(reports))

    def _other_dtypes(self) -> list[str]:
        pairs = () if self._misfit else zip(*(side.results for side in self._sides))
        return [
            f"{one.name} is {one.type.dtype} in {self._names[0]}, and {other.type.dtype} in {self._names[1]}"
            for one, other in pairs
            if one.type != other.type
        ][:1]

    def _verdict(self) -> Difference:
        if not self._misfit and not self._worst:
            notes = [f"but {words}" for words in self._failures(("wrong", "unstable"))]
            if self._has_slip():
                notes.append(
                    f"but in exact arithmetic {self._other_things('').summary}; on these values that rounds away"
                )
            return Difference(verdict="same", summary="the results are equal, bit for bit", notes=tuple(notes))
        if wrong := self._blaming("wrong"):
            return wrong
        if any(side.is_impure for side in self._sides):
            summary = "the function does something else when it is traced, as through a side effect or a stale closure"
            return Difference(verdict="differs", summary=summary, notes=(self._how_far(self._worst or self._gaps[0]),))
        if self._misfit:
            return self._other_things(self._misfit)
        assert self._worst
        if any(side.doubt for side in self._sides):
            return self._in_doubt()
        unlike = [gap for gap in self._gaps if not gap.computes_alike]
        if unlike and self._matching.has_tables:
            unlike = [gap for gap in unlike if not gap.is_within_errors]
        if unlike or self._has_slip():
            difference = self._other_things(self._how_far(max(unlike or self._gaps, key=lambda gap: gap.exact or 0)))
            if not (self._parting and self._parting.is_tie):
                return difference
        if self._worst.actual > LOOSE and (unstable := self._blaming("unstable")):
            return unstable
        return self._rounding()

    def _has_slip(self) -> bool:
        return any(gap.exact and not gap.is_one_value for gap in self._gaps) and self._matching.has_slip

    def _failures(self, verdicts: Sequence[str]) -> Iterator[str]:
        failed = [(name, side) for name, side in zip(self._names, self._sides) if side.verdict in verdicts]
        if len(failed) == 2 and failed[0][1].summary == failed[1][1].summary:
            yield f"both are {failed[0][1].verdict}: {failed[0][1].summary}"
        else:
            yield from (f"{name} is {side.verdict}: {side.summary}" for name, side in failed)

    def _blaming(self, verdict: str) -> Difference | None:
        if not (words := list(self._failures([verdict]))):
            return None
        place = next(side.place for side in self._sides if side.verdict == verdict)
        right = [name for name, side in zip(self._names, self._sides) if side.verdict == "pass" and not side.doubt]
        notes = words[1:]
        if self._worst:
            notes.append(self._how_far(self._worst))
        closer = right[0] if right else None
        return Difference(verdict="differs", summary=words[0], place=place or None, closer=closer, notes=tuple(notes))

    def _other_things(self, how_far: str) -> Difference:
        self._parting = parting = self._matching.parting()
        other_arguments = list(self._other_arguments())
        notes = [*other_arguments, how_far]
        is_batch = self._sides[1].way == "each example alone"
        if is_batch:
            summary = "an example depends on its batch"
        elif other_arguments:
            summary = "the two run on different arguments"
        else:
            summary = "the two compute different things"
        if not parting:
            return Difference(verdict="differs", summary=summary, notes=tuple(notes))
        places = list(dict.fromkeys(filter(None, reversed(parting.places))))
        notes.insert(0, parting.words(self._names))
        summary += f", first at {places[0]}" if is_batch else f", and part at {' and at '.join(places)}"
        return Difference(verdict="differs", summary=summary, place=places[0], notes=tuple(notes))

    def _other_arguments(self) -> Iterator[str]:
        first, second = ({x.leaf: x for x in side.arguments} for side in self._sides)
        shared = [leaf for leaf in sorted(first.keys() & second.keys()) if first[leaf].type == second[leaf].type]
        if other := [leaf for leaf in shared if first[leaf].digest != second[leaf].digest]:
            more = f" and {len(other) - 1:,} more" if other[1:] else ""
            yield f"their arguments have other values, in leaf {other[0]} of `args`, a {first[other[0]].type}{more}"

    def _how_far(self, gap: Gap) -> str:
        name = self._sides[0].results[gap.position].name or f"result {gap.position}"
        if not gap.is_float:
            return f"{name} differs in {gap.actual:.0%} of its elements"
        if math.isinf(gap.actual):
            return f"{name} differs in a NaN or an infinity"
        words = f"{name} differs by {gap.actual:.1e} of its size"
        if gap.exact is not None and not gap.is_one_value:
            words += f", and by {gap.exact:.1e} in exact arithmetic"
        return words

    def _in_doubt(self) -> Difference:
        """Some operation or result has no bound. A side that has bounds for all still speaks for both."""
        assert self._worst
        unlike = [gap for gap in self._gaps if not gap.is_same and not self._is_near(gap)]
        doubts = tuple(f"on {name}, {side.doubt}" for name, side in zip(self._names, self._sides) if side.doubt)
        if not unlike:
            difference = self._rounding()
            return dataclasses.replace(difference, notes=(*difference.notes, *doubts))
        judges = [side for side in self._sides if not side.doubt]
        for gap in unlike:
            is_bounded = any(side.results[gap.position].is_tight for side in judges)
            is_gross = gap.is_float and gap.actual > 4 * LOOSE and not any(side.tie for side in self._sides)
            if is_bounded or is_gross or self._matching.parts_in_sight:
                return self._other_things(self._how_far(gap))
        return Difference(verdict=None, summary=f"{self._how_far(unlike[0])}, and that cannot be judged", notes=doubts)

    def _is_near(self, gap: Gap) -> bool:
        if any(within and not side.doubt for within, side in zip(gap.within_noise_of, self._sides)):
            return True
        format = DTYPES[self._sides[0].results[gap.position].type.dtype].format
        is_unbounded = all(side.doubt for side in self._sides)
        return bool(is_unbounded and format and gap.actual <= min(_NEAR * format.roundoff, LOOSE / 4))

    def _rounding(self) -> Difference:
        gap = self._worst
        assert gap
        summary = self._how_far(gap)
        closer = None
        errors = [error for error in gap.errors if error is not None]
        # The reference has no more digits than a float64.
        is_wide = any(DTYPES[side.results[gap.position].type.dtype].format == F64 for side in self._sides)
        if len(errors) == 2 and gap.is_float and not is_wide:
            best = errors.index(min(errors))
            closer = self._names[best] if errors[1 - best] > _CLOSER * errors[best] else None
            figures = f"{errors[best]:.1e} against {errors[1 - best]:.1e}"
            which = f"{closer} is closer" if closer else "both are about as close"
            summary += f"; {which} to the exact result, at {figures}"
        notes = liberties.explained(self._saved, self._names, gap, self._counterparts)
        if gap.other_tops:
            rows = f"{gap.other_tops:,} of {gap.rows:,} rows"
            notes.append(f"another element is the largest in {rows}, where the top two are within rounding of a tie")
        notes += self._failures(["unstable"])
        return Difference(verdict="rounding", summary=summary, closer=closer, notes=tuple(notes))

    @np.errstate(all="ignore")
    def profile(self) -> Profile:
        """How far the values on the two devices are apart along the first side, beside the noise that each has."""
        first, second = (saved.trail for saved in self._saved)
        parted = self._parting.index if self._parting and not self._parting.is_tie else None
        pairs = [(i, j) for i, j in enumerate(self._counterparts) if j is not None]
        pairs = [(i, j) for i, j in pairs if first.sketches[i].type.shape == second.sketches[j].type.shape]
        rows, others = np.reshape(pairs, (-1, 2)).astype(int).T
        gaps = apart(first.device[rows], second.device[others])
        noises = apart(first.exact[rows], first.noisy[rows]) + apart(second.exact[others], second.noisy[others])
        steps = {}
        for index, gap, noise in zip(rows.tolist(), gaps, noises):
            sketch = first.sketches[index]
            if sketch.type.inexact and noise and not np.isnan(gap):
                steps[index] = StepError(sketch.place, sketch.kind, float(f"{gap:.2e}"), float(f"{noise:.2e}"))
        if parted is not None:
            sketch = first.sketches[parted]
            steps[parted] = dataclasses.replace(
                steps.get(parted, StepError(sketch.place, sketch.kind, 0.0, 0.0)), is_wrong=True
            )
        name = " against ".join(self._names)
        if self._sides[0].program == self._sides[1].program:
            name = f"{self._sides[0].program}: {name}"
        return Profile(name, thinned([steps[index] for index in sorted(steps)]), is_of_two=True)


def _misfit(sides: Sequence[Side], names: Sequence[str]) -> str:
    first, second = (side.results for side in sides)
    if len(first) != len(second):
        return f"{names[0]} has {len(first)} results, and {names[1]} has {len(second)}"
    for one, other in zip(first, second):
        if one.name != other.name and one.is_named and other.is_named:
            return f"{names[0]} has {one.name} where {names[1]} has {other.name}"
        if one.type.shape != other.type.shape or one.type.inexact != other.type.inexact:
            return f"{one.name} is a {one.type} on {names[0]}, and a {other.type} on {names[1]}"
    return ""


def _finite(number: float | None) -> float | None:
    return None if number is None else min(number, INFINITELY_FAR)
