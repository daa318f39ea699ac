"""Runs a compiled case that is too large for the reference, and judges it by samples and by screening.

The device makes the inputs by repeating a table, so the host knows any element without holding the array. A sample has
the ends of each axis, the edges of tiles, random indices, and both sides of 2**31 and 2**32 in elements and in bytes.
Screening looks at every element on one fill, and only names a suspect, which the ordinary bounds then judge. Products
and sums get a checksum with random odd weights, pointwise steps and moves get the bound of the table's entry, and
attention without a mask gets equal queries, which make each element a mean that running sums give.
"""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np

from opsuite.cases.case import Case
from opsuite.cases.limits import is_large, over_limit
from opsuite.device import resident
from opsuite.device.pace import Pace
from opsuite.device.raised import is_out_of_memory
from opsuite.device.resident import Mishandled, Resident
from opsuite.oracle.compare import compare
from opsuite.oracle.evidence import Mismatch, mismatch_in, placed
from opsuite.oracle.fills import Fill, Fills
from opsuite.oracle.sampled import EQUAL_QUERIES, SampledFills
from opsuite.oracle.screening import screened
from opsuite.oracle.tightness import share_of_bound
from opsuite.program.dtypes import DTYPES
from opsuite.program.promises import Device
from opsuite.program.sampling import TooCostly
from opsuite.program.step import Unsampled
from opsuite.protocol.messages import Stage
from opsuite.protocol.settings import Settings
from opsuite.results import symptoms
from opsuite.results.outcome import DEVICE_FULL, Outcome
from opsuite.subjects.base import Subject
from opsuite.subjects.executable import Executable

# So many elements from a suspect on are judged with it, to show how they are wrong.
_NEIGHBOURS = 32
_TABLE = 251


def fills_for(case: Case, subject: Subject, device: Device, settings: Settings) -> Fills:
    """Raises `Unsampled` for a case that is too large for the reference and cannot be sampled either."""
    reason = "this target is not judged by samples"
    if subject.may_be_sampled and is_large(case):
        try:
            fills = SampledFills.chosen(case, device)
            fills.add_example(subject.example(case))
            return fills
        except Unsampled as error:
            reason = str(error)
    if limit := over_limit(case, *settings.limits_in_full):
        raise Unsampled(f"{limit}, and {reason}")
    return subject.fills(case, device)


@dataclasses.dataclass
class LargeRun:
    fills: SampledFills
    executable: Executable
    on_stage: Callable[[Stage], None]
    running: Callable[[Fill], contextlib.AbstractContextManager[None]]
    misshapen: Callable[[Sequence[Any]], Outcome | None]

    def __post_init__(self) -> None:
        self._cleared: set[int] = set()
        """The results of which every element was found right on some fill."""
        self._inexact = False
        self._used = 0.0
        self._pace = Pace(self.on_stage)

    def outcome(self, each: Iterable[Fill], measure: bool) -> Outcome:
        fills = self.fills
        try:
            for done, fill in enumerate(itertools.chain(each, fills.spare())):
                self._pace.begin_fill(done, max(fills.planned, done + 1))
                if failure := self._failure_on(fill):
                    return failure
        except Mishandled as error:
            if is_out_of_memory(str(error), only_moves_data=True):
                return DEVICE_FULL
            return Outcome("skipped", f"the device cannot make or read its data: {symptoms.first_line(error)}")
        positions = range(len(fills.places))
        sampled = not all(position in self._cleared or fills.is_complete(position) for position in positions)
        outcome = Outcome("inexact" if self._inexact else "pass", weak=sampled or fills.weak, sampled=sampled)
        return dataclasses.replace(outcome, bound_used=self._used if measure else None)

    def _failure_on(self, fill: Fill) -> Outcome | None:
        """The arrays of one fill are gone before those of the next are made."""
        specs = self.fills.program.inputs
        inputs = {name: resident.made(np.ravel(table), specs[name].type.shape) for name, table in fill.arrays.items()}
        with self.running(fill):
            calls = jax.block_until_ready(self.executable.returned(inputs))
        for number, arrays in enumerate(calls):
            if misshapen := self.misshapen(arrays):
                return misshapen
            for position, array in enumerate(arrays):
                if found := self._mismatch(fill, position, Resident.of(array), inputs):
                    found = dataclasses.replace(found, varies=number > 0)
                    return Outcome.of_wrong_values(found.summary, found, fill.stored)
        return None

    def _mismatch(self, fill: Fill, position: int, result: Resident, inputs: dict[str, Any]) -> Mismatch | None:
        if found := self._in_sample(self.fills, fill, position, result, inputs):
            return found
        if self.fills.is_complete(position) or (position in self._cleared and fill.name != EQUAL_QUERIES):
            return None
        if not (screening := screened(self.fills, fill, position, self._pace.screening(result))):
            return None
        if screening.suspect is not None:
            end = min(screening.suspect + _NEIGHBOURS, result.array.size)
            try:
                around = self.fills.at(fill, position, np.arange(screening.suspect, end))
            except TooCostly:
                around = self.fills.at(fill, position, np.array([screening.suspect]))
            if found := self._in_sample(*around, position, result, inputs):
                return found
        if screening.clears_the_rest:
            self._cleared.add(position)
        return None

    def _in_sample(
        self, fills: SampledFills, fill: Fill, position: int, result: Resident, inputs: dict[str, Any]
    ) -> Mismatch | None:
        places = fills.places[position]
        comparison = compare(fills, fill, result.at(places), position)
        if comparison.verdict != "wrong":
            self._inexact |= comparison.verdict == "inexact"
            self._used = max(self._used, share_of_bound(comparison))
            return None
        for excerpt in fills.sampler(fill.arrays).excerpts.values():
            resident.check(inputs[excerpt.name], np.ravel(fill.arrays[excerpt.name]), excerpt.places)
        _check_reading(result, places)
        found = mismatch_in(fills, fill, comparison, position)
        return placed(found, places, comparison.wrong, result.shape)


def _check_reading(result: Resident, places: np.ndarray) -> None:
    """On an array of the result's type whose values are known."""
    if result.needs_compiled_code:
        table = (1 + np.arange(_TABLE) % 113).astype(DTYPES[result.array.dtype.name].numpy)
        result.array.delete()
        resident.check(resident.made(table, result.shape), table, places)
