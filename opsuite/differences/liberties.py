"""Says which of the compiler's liberties account for a difference that is only rounding."""

import collections
from collections.abc import Iterator, Sequence

from opsuite.differences.gaps import Gap
from opsuite.differences.side import Saved, ValueSketch
from opsuite.program.dtypes import DTYPES, F32
from opsuite.results.inspection import NAMED_LINES

_SUMS = ("dot_general", "convolution", "reduce", "reduce_window", "scatter")
# One side's error is so many times the other's before the difference is all its own.
_DOMINANT = 3


def explained(sides: Sequence[Saved], names: Sequence[str], gap: Gap, counterparts: Sequence[int | None]) -> list[str]:
    """`gap` is that of the result which differs most."""
    first, second = (saved.side for saved in sides)
    notes = list(_choice(sides, gap, counterparts))
    errors = [error or 0.0 for error in gap.errors]
    if not gap.is_float:
        return notes
    if gap.exact and gap.exact > gap.actual / 2:
        return [*notes, "most of it is there in exact arithmetic: a constant, a table or an approximation differs"]
    if first.exposed is not None and first.exposed == second.exposed:
        return [*notes, _of_fusion(first.sketches)]
    weights: dict[tuple[str, str], float] = collections.defaultdict(float)
    for saved, error in zip(sides, errors):
        for share in saved.side.shares:
            weights[share.name, share.cure] += share.share * error**2
    if total := sum(weights.values()):
        name, cure = max(weights, key=weights.__getitem__)
        worse = errors.index(max(errors))
        shares = [*sides[worse].side.shares, *sides[1 - worse].side.shares]
        lines = next(share.lines for share in shares if share.name == name)
        whose = f"on {names[worse]}, " if errors[worse] > _DOMINANT * errors[1 - worse] else ""
        notes.append(f"{whose}{name}{_at(lines)} accounts for {weights[name, cure] / total:.0%} of it; {cure}")
    if (sketch := _first_other_bits(sides, counterparts, floats=True)) and _is_origin(sides, counterparts, sketch):
        why = "adds in another order or precision" if sketch.kind in _SUMS else "rounds otherwise"
        notes.append(f"their bits first part at {sketch.place}, where `{sketch.kind}` {why}")
    return notes


def _choice(sides: Sequence[Saved], gap: Gap, counterparts: Sequence[int | None]) -> Iterator[str]:
    tie = next((saved.side.tie for saved in sides if saved.side.tie), "")
    is_bounded = gap.is_float and all(saved.side.results[gap.position].is_tight for saved in sides)
    if (sketch := _first_other_bits(sides, counterparts, floats=False)) and sketch.is_near_tie:
        yield f"the {sketch.kind} at {sketch.place} is within rounding of a tie, and goes another way on each side"
    elif tie and not is_bounded:
        yield f"a choice at {tie} is within rounding of a tie, and may go another way on each side"


def _first_other_bits(sides: Sequence[Saved], counterparts: Sequence[int | None], floats: bool) -> ValueSketch | None:
    """Of the second side, which the device gave otherwise than the first."""
    for sketch, index in zip(sides[0].side.sketches, counterparts):
        if index is None or sketch.type.inexact != floats:
            continue
        other = sides[1].side.sketches[index]
        is_comparable = (sketch.kind, sketch.type) == (other.kind, other.type)
        if is_comparable and None not in (sketch.digest, other.digest) and sketch.digest != other.digest:
            return other
    return None


def _is_origin(sides: Sequence[Saved], counterparts: Sequence[int | None], sketch: ValueSketch) -> bool:
    """Whether it rounds, and both sides gave it the same operands."""
    first, second = (saved.side.sketches for saved in sides)
    alike = {j for i, j in enumerate(counterparts) if j is not None and first[i].digest == second[j].digest}
    return bool(sketch.rounding) and alike.issuperset(sketch.operands)


def _of_fusion(sketches: Sequence[ValueSketch]) -> str:
    """A fusion may skip the rounding of an operation whose result it uses itself."""
    narrow: dict[str, float] = collections.defaultdict(float)
    products: dict[str, float] = collections.defaultdict(float)
    for sketch in sketches:
        for operand in (sketches[index] for index in sketch.operands):
            format = DTYPES[operand.type.dtype].format
            if format and format.digits < F32.digits and operand.rounding:
                narrow[operand.line] += operand.rounding**2
            elif operand.kind == "multiply" and sketch.kind in ("add", "subtract", "reduce") and operand.rounding:
                products[operand.line] += operand.rounding**2
    liberty = "reorder sums and rewrite arithmetic"
    if narrow:
        liberty = f"keep float32 between operations in a narrower type{_at(_heaviest(narrow))} and {liberty}"
    elif products:
        liberty = f"fuse a multiply and an add{_at(_heaviest(products))} and {liberty}"
    return f"the compiler's freedom across operations accounts for all of it: it may {liberty}"


def _heaviest(weights: dict[str, float]) -> list[str]:
    return sorted(filter(None, weights), key=weights.__getitem__, reverse=True)


def _at(lines: Sequence[str]) -> str:
    return f", most of all at {', '.join(lines[:NAMED_LINES])}," if lines else ""
