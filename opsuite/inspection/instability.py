"""Finds where a program's own arithmetic makes a NaN, overflows or loses its digits, and follows that to a result."""

import dataclasses
import enum
from collections.abc import Sequence

import numpy as np

from opsuite.importer.listing import Unit, place_of
from opsuite.inspection.lanes import EXACT, Lane, Value, Where
from opsuite.inspection.points import results_of, wide
from opsuite.inspection.routines import has_residuals, is_recomputed
from opsuite.oracle.norms import rms, sizes
from opsuite.program.dtypes import DTYPES
from opsuite.program.promises import Device

LITERAL = Lane(is_literal=True, follows=True)
NOISY = Lane(loudness=1.0, follows=True)
LOST = 1 / 4
"""A result whose error is this share of its size has fewer than two bits left."""
# The logarithm of 0 is how a program says that something is impossible.
_MEANT_POLES = ("log", "log_plus_one")
_WITH_POLES = (*_MEANT_POLES, "divide", "rsqrt", "power", "atanh", "lgamma", "digamma")


class Trouble(enum.StrEnum):
    """Findings store these words."""

    NAN = "NaN"
    OVERFLOW = "overflow"
    POLE = "division by zero"
    CANCELLATION = "cancellation"
    GROWTH = "growing error"
    NARROW_SUM = "narrow sum"
    GIVEN = "given"


@dataclasses.dataclass(frozen=True)
class Birth:
    trouble: Trouble
    place: str = ""
    kind: str = ""
    dtype: str = ""
    growth: float = np.inf
    """By what factor the relative error rose there."""


@dataclasses.dataclass(frozen=True)
class History:
    """Of one value."""

    nan: Birth | None = None
    infinity: Birth | None = None
    error: float = 0.0
    """Relative to its size."""
    loss: Birth | None = None
    """Where that rose most, on the way that it came."""
    lost_share: float = 0.0
    """Of its elements, those that have lost their digits. A few small ones do not show in `error`."""
    loss_in_part: Birth | None = None
    """Where that share last leapt."""
    is_borrowed: bool = False
    """Whether its exact value rests on factors that the device has rounded, and so cannot show lost digits."""


def history_of(value: Value) -> History:
    """A value that no operation made is an argument or a constant."""
    return value.note or History()


def _is_mask(term: Value, dtype: str, total: np.ndarray) -> bool:
    """Whether it is near its type's least number wherever the sum is infinite, and so stands for an infinity."""
    format = DTYPES[dtype].format
    terms = wide(term.lanes[LITERAL], dtype)[np.isinf(total)]
    return bool(format and terms.dtype.kind == "f" and (terms < -format.largest / 2).all())


def cause_of_loss(history: History) -> Birth | None:
    """None if it has kept its digits. One operation is to blame only for most of the digits that are lost."""
    birth = history.loss
    if not birth or history.error < LOST or history.is_borrowed:
        return None
    format = DTYPES[birth.dtype].format
    if birth.trouble == Trouble.CANCELLATION and format and birth.growth**2 < min(history.error, 1) / format.roundoff:
        return dataclasses.replace(birth, trouble=Trouble.GROWTH)
    return birth


class Diagnosis:
    """An observer of a walk with the lanes `LITERAL` and `NOISY`."""

    def __init__(self, device: Device, arguments: Sequence[np.ndarray]):
        self._device = device
        self._arguments = {id(array) for array in arguments}

    def __call__(self, where: Where, unit: Unit, operands: Sequence[Value], results: Sequence[Value]) -> None:
        pairs = zip(operands, unit.program.arguments)
        floats = [(x, node.type.dtype) for x, node in pairs if node.type.inexact]
        for position, (result, node) in enumerate(zip(results, unit.program.outputs)):
            if not node.type.inexact:
                continue
            born = Birth(Trouble.NAN, str(place_of(where.path, unit, where.turns)), unit.kind, node.type.dtype)
            literal = wide(result.lanes[LITERAL], node.type.dtype)
            exact = wide(result.lanes[EXACT], node.type.dtype)
            history = self._loss(born, unit, floats, result, exact)
            if np.isinf(literal).any():
                history = dataclasses.replace(history, infinity=self._infinity(born, unit, floats, literal, exact))
            if np.isnan(literal).any():
                history = dataclasses.replace(history, nan=self._nan(born, unit, operands, position, literal))
            result.note = history

    def _loss(
        self, born: Birth, unit: Unit, floats: Sequence[tuple[Value, str]], result: Value, exact: np.ndarray
    ) -> History:
        size = sizes(exact)
        distance = np.maximum(*(sizes(wide(result.lanes[lane], born.dtype) - exact) for lane in (LITERAL, NOISY)))
        error = rms(distance) / rms(size) if size.any() else 0.0
        share = float(np.mean((distance > LOST * size) & (size > 0))) if size.size else 0.0
        histories = [history_of(x) for x, _ in floats]
        worst = max(histories, key=lambda history: history.error, default=History())
        most_lost = max(histories, key=lambda history: history.lost_share, default=History())
        growth = error / max(worst.error, self._device.format_of(born.dtype).roundoff)
        here = dataclasses.replace(born, trouble=Trouble.CANCELLATION, growth=growth)
        step = unit.program.output.step
        only_moves = step is not None and not step.computes
        in_part = most_lost.loss_in_part if only_moves or share <= 2 * most_lost.lost_share else here
        is_borrowed = any(x.is_borrowed for x in histories) or (has_residuals(unit) and not is_recomputed(unit))
        history = History(error=error, lost_share=share, loss_in_part=in_part, is_borrowed=is_borrowed)
        overflow = next((x.infinity for x in histories if x.infinity and x.infinity.trouble == Trouble.OVERFLOW), None)
        if overflow and error > LOST:
            return dataclasses.replace(history, loss=overflow)
        if worst.loss and worst.loss.growth >= growth:
            return dataclasses.replace(history, loss=worst.loss)
        if only_moves and in_part:  # It picks the elements that were lost before.
            here = dataclasses.replace(in_part, growth=max(growth, in_part.growth))
        return dataclasses.replace(history, loss=here)

    def _infinity(
        self, born: Birth, unit: Unit, floats: Sequence[tuple[Value, str]], literal: np.ndarray, exact: np.ndarray
    ) -> Birth | None:
        """None for one that is meant, such as a mask."""
        if inherited := next((history.infinity for x, _ in floats if (history := history_of(x)).infinity), None):
            return inherited
        if unit.kind == "add" and all(_is_mask(x, dtype, literal) for x, dtype in floats):
            return None
        if (np.isinf(literal) & np.isfinite(exact)).any():
            return dataclasses.replace(born, trouble=Trouble.OVERFLOW)
        constants = (x.step.numbers for x in unit.nodes if x.step and x.step.kind == "constant")  # type: ignore[attr-defined]
        given = [*(wide(x.lanes[LITERAL], dtype) for x, dtype in floats), *constants]
        if any(np.isinf(array).any() for array in given) or unit.kind in _MEANT_POLES:
            return None
        return dataclasses.replace(born, trouble=Trouble.POLE if unit.kind in _WITH_POLES else Trouble.OVERFLOW)

    def _nan(
        self, born: Birth, unit: Unit, operands: Sequence[Value], position: int, literal: np.ndarray
    ) -> Birth | None:
        """None for a constant that nothing has chosen yet."""
        arrays = [x.lanes[LITERAL] for x in operands]
        births = {slot: history_of(x).nan for slot, x in enumerate(operands) if history_of(x).nan}
        for slot, array in enumerate(arrays):
            if id(array) in self._arguments and np.isnan(array).any():
                births[slot] = Birth(Trouble.GIVEN)
        for slot, birth in births.items():
            if (
                unit.opaque
                or has_residuals(unit)
                or self._comes_through(unit, arrays, slot, list(births), position, literal)
            ):
                return birth
        if unit.kind in ("broadcast_in_dim", "convert"):
            return None
        overflows = (history_of(x).infinity for x in operands)
        return next((birth for birth in overflows if birth and birth.trouble == Trouble.OVERFLOW), born)

    def _comes_through(
        self, unit: Unit, arrays: list[np.ndarray], slot: int, spoilt: list[int], position: int, literal: np.ndarray
    ) -> bool:
        """Whether the NaN of that operand reach the result, and are not masked."""

        def count(healed: Sequence[int]) -> int:
            operands = [np.where(np.isnan(x), 1.0, x) if i in healed else x for i, x in enumerate(arrays)]
            return int(np.isnan(results_of(unit, operands, self._device)[position]).sum())

        return count([other for other in spoilt if other != slot]) > count(spoilt)
